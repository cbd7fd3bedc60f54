"""Masks lowered to FlexAttention's BlockMask."""

import numpy as np
import pytest
import torch
from definition import assert_agree, inputs_of
from torch.nn.attention.flex_attention import create_block_mask, create_mask, flex_attention

import grille
from grille import masks
from grille.gpu_check.agreement import families
from grille.masks import _block_mask as blocks

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without")


@pytest.mark.parametrize(
    "text",
    [
        "causal",
        "full",
        "window(70) | prefix(3)",
        "documents([[100, 200], [257, 43]], causal)",
        "per_head([dilated(3), chunks(128)])",
    ],
)
def test_to_flex_gives_the_blocks_that_flexattention_finds_pair_by_pair(text):
    mask = masks.parse(text)
    dense = torch.from_numpy(mask.to_dense(270, 300, batch=2, heads=2))
    ours = mask.to_flex(270, 300, batch=2, heads=2)
    theirs = create_block_mask(lambda b, h, i, j: dense[b, h, i, j], 2, 2, 270, 300, "cpu")
    for counts in ("kv_num_blocks", "full_kv_num_blocks"):
        assert (getattr(ours, counts) == getattr(theirs, counts)).all()
    assert (ours.to_dense() == theirs.to_dense()).all()
    q, k, v = (x.detach() for x in inputs_of(2, 2, 300, 16))
    assert_agree(
        [flex_attention(q[:, :, 30:], k, v, block_mask=ours)],
        [grille.attention(q[:, :, 30:], k, v, mask)],
        1e-5,
    )


@pytest.mark.parametrize("inner", ["window(200)", "window(9) | dilated(70)"], ids=["spans", "bits"])
def test_compiled_flexattention_runs_the_lowered_mask(inner):
    mask = masks.documents([130, 254], inner)
    inputs = [x.detach() for x in inputs_of(1, 2, 384, 16)]
    out = torch.compile(flex_attention)(*inputs, block_mask=mask.to_flex(384))
    assert_agree([out], [grille.attention(*inputs, mask)], 1e-5)


@pytest.mark.parametrize("size", [16, 50, 128])
def test_every_family_is_lowered_to_the_same_pairs_and_the_same_lists(size):
    for name, mask in families(140).items():
        dense = torch.from_numpy(mask.to_dense(140, batch=2, heads=4))
        ours = mask.to_flex(140, batch=2, heads=4, block_size=size)
        assert (create_mask(ours.mask_mod, 2, 4, 140, 140, "cpu") == dense).all(), name
        theirs = create_block_mask(
            lambda b, h, i, j, dense=dense: dense[b, h, i, j], 2, 4, 140, 140, "cpu", size
        )
        for lists in ("kv", "full_kv", "q", "full_q"):
            for part in (f"{lists}_num_blocks", f"{lists}_indices"):
                assert (getattr(ours, part) == getattr(theirs, part)).all(), (name, part)


def test_documents_and_trees_move_a_few_numbers_for_each_token(monkeypatch):
    tokens, rng, moved = 32768, np.random.default_rng(0), []
    send = blocks.to_device
    monkeypatch.setattr(
        blocks, "to_device", lambda array, device: moved.append(array.size) or send(array, device)
    )
    documents = masks.from_cu_seqlens([0, *np.sort(rng.integers(0, tokens, 60)), tokens], "causal")
    for mask, most in [(documents, 6), (masks.tree(rng.integers(-1, np.arange(tokens))), 8)]:
        moved.clear()
        mask.to_flex(tokens)
        assert 0 < sum(moved) <= most * tokens


def test_a_block_mask_made_under_inference_mode_can_be_saved_for_a_backward_pass():
    with torch.inference_mode():
        made = masks.window(9).to_flex(200)
    assert not any(x.is_inference() for x in made.as_tuple() if torch.is_tensor(x))

"""Masks and attention lowered to FlexAttention."""

import pytest
import torch
from definition import assert_agree, define, inputs_of, leaves, random_problem, results
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import grille
from grille import masks
from grille._attention import options_of
from grille._flex import flex_route, widen_denominator
from grille._terms import Learned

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


def test_compiled_flexattention_runs_the_lowered_mask():
    mask = masks.documents([130, 254], "window(200)")
    inputs = [x.detach() for x in inputs_of(1, 2, 384, 16)]
    out = torch.compile(flex_attention)(*inputs, block_mask=mask.to_flex(384))
    assert_agree([out], [grille.attention(*inputs, mask)], 1e-5)


@pytest.mark.parametrize("seed", range(200, 216))
def test_the_gpu_route_agrees_with_float64_on_the_cpu(seed):
    inputs, mask, options, known = random_problem(seed)
    options = {
        name: value for name, value in options.items() if name not in ("dropout", "seed", "relative_gain")
    }
    get = options.get
    plain = options_of(
        *map(get, ("scale", "q_offset", "q_index", "positions", "softcap", "alibi", "stablemask")), 0, None
    )
    torch._dynamo.reset()
    actual = flex_route(*inputs, mask, plain, Learned(*map(get, Learned._fields)), True)
    inputs, options, _ = leaves(inputs, options, torch.float64)
    assert_agree(actual, [x.detach() for x in define(*inputs, **known, **options)[:2]], 2e-5)


def test_sinks_through_the_log_sum_exp_have_the_right_gradients():
    inputs, options, tensors = leaves(inputs_of(1, 2, 9, 4), {"sinks": torch.randn(2)}, torch.float64)
    visible = torch.ones(9, 9).tril(-1).bool()
    out, lse, _ = define(*inputs, visible)
    actual = results(*widen_denominator(out, lse, [options["sinks"][:, None].expand_as(lse)]), tensors)
    assert_agree(actual, results(*define(*inputs, visible, **options)[:2], tensors), 1e-12)

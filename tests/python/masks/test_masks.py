"""Masks as Python values, and the families that other libraries list."""

import copy
import html
import pickle
import re

import numpy as np
import pytest
import torch
from conftest import ROOT

import grille
from grille import Mask, masks

I, J = np.arange(16)[:, None], np.arange(16)[None, :]  # noqa: E741


def test_each_constructor_equals_its_text():
    built = {
        "~causal & full | diagonal": ~masks.causal() & masks.full() | masks.diagonal(),
        "window(3) | band(1, 2) | dilated(4) | prefix(5)": masks.window(np.int64(3))
        | masks.band(1, 2)
        | "dilated(4)"
        | masks.prefix(torch.tensor(5)),
        "global_tokens([]) & chunks(2) & block_causal(3)": masks.global_tokens([])
        & masks.chunks(2)
        & masks.block_causal(3),
        "neighborhood([2, 3], [1, 3])": masks.neighborhood((2, 3), (1, 3)),
        "documents([[1, 3], [4]], causal)": masks.documents([[1, 3], np.array([4])], masks.causal()),
        "padding([[1, 0], [1, 1]])": masks.padding(torch.tensor([[True, False], [True, True]])),
        "tree([-1, 0]) & order([1, 0], strict=true)": masks.tree([-1, 0])
        & masks.order(range(1, -1, -1), strict=True),
        "per_head([causal, matrix([[1, 0]])])": masks.per_head(["causal", np.array([[True, False]])]),
        "columns([0, 1], [1, 2])": masks.columns([0, 1], [1, 2]),
        "blocks(2, block_diffusion(4, 2))": masks.blocks(2, masks.block_diffusion(4, 2)),
        "documents([3, 5], causal)": masks.from_cu_seqlens(
            torch.tensor([0, 3, 8], dtype=torch.int32), "causal"
        ),
        "documents([[2, 1], [3]])": masks.from_position_ids([[4, 5, 0], [0, 1, 2]]),
    }
    for text, mask in built.items():
        assert (str(mask), mask, hash(mask)) == (text, Mask(text), hash(Mask(text)))
        assert eval(repr(mask)) == pickle.loads(pickle.dumps(mask)) == mask
    assert masks.window(2) != masks.window(3)
    assert masks.causal() != "causal"


def test_an_array_is_copied_and_a_pickle_needs_no_file(tmp_path):
    array = J <= I
    np.save(tmp_path / "mask.npy", array)
    from_file, from_array = masks.matrix(str(tmp_path / "mask.npy")), array & masks.full()
    saved = pickle.dumps(from_file)
    (tmp_path / "mask.npy").unlink()
    array[:] = False
    assert (pickle.loads(saved).to_dense(16) == (J <= I)).all()
    assert (from_array.to_dense(16) == (J <= I)).all()


def test_to_dense_pictures_positions_and_work():
    assert masks.causal().to_dense(1, 3, q_offset=1).tolist() == [[True, True, False]]
    assert masks.padding([[1, 0], [1, 1]]).to_dense(2).shape == (2, 1, 2, 2)
    assert masks.window(3)._repr_svg_().startswith("<svg")
    assert masks.documents([2, 2]).positions(4).tolist() == [[0, 1, 0, 1]]
    assert masks.dilated(2).work(128) == (128 * 64, 128 * 64, True)


TABLE = torch.arange(16) // 5


def by_head(b, h, i, j):
    return (j <= i) & (i - j < 3 + h)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (by_head, lambda b, h: (J <= I) & (3 + h > I - J)),
        (
            lambda b, h, i, j: (TABLE[i] == TABLE[j]) & (torch.abs(i - j) > b),
            lambda b, h: (I // 5 == J // 5) & (abs(I - J) > b),
        ),
        (lambda b, h, i, j: np.abs(i - j) < 2, lambda b, h: abs(I - J) < 2),
        (
            lambda b, h, i, j: j <= i if i < 8 or h == 0 else j == 0,
            lambda b, h: np.where((I < 8) | (h == 0), J <= I, J == 0),
        ),
        (lambda b, h, i, j: (TABLE[:4] + i == j).any(), lambda b, h: I == J),
    ],
)
def test_a_function_in_any_style_gives_its_pairs(function, expected):
    dense = masks.matrix(function).to_dense(16, batch=2, heads=2)
    assert (dense == np.array([[expected(b, h) for h in range(2)] for b in range(2)])).all()


def test_functions_compose_pickle_and_see_changed_data():
    mask = pickle.loads(pickle.dumps(masks.documents([6, 10], by_head)))
    assert (mask.to_dense(16, heads=1) == masks.documents([6, 10], "window(3)").to_dense(16)).all()
    limit = torch.tensor(1)
    mask = masks.matrix(lambda b, h, i, j: j < limit)
    v = np.arange(4, dtype=np.float32).reshape(1, 1, 4, 1)
    assert grille.attention(0 * v, v, v, mask).max() == 0
    limit += 1
    assert grille.attention(0 * v, v, v, mask).max() == 0.5


class Windowed:
    """Its class's defaults say that it reads no head, so a half-restored copy would mislead."""

    width, step = 1, 0

    def __init__(self, wrap):
        self.width, self.step = 2, 1
        self.mask = wrap(self)

    def __call__(self, b, h, i, j):
        return (j <= i) & (i - j < (self.width + h if self.step else self.width))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(
    "wrap",
    [
        masks.matrix,
        lambda layer: masks.matrix(layer.__call__),
        lambda layer: masks.documents([16], masks.causal() & layer.__call__),
        lambda layer: masks.per_head([layer, ~~masks.matrix(layer)]),
    ],
)
def test_a_copy_reads_the_state_that_was_copied_with_it(wrap, clone):
    layer = Windowed(wrap)
    twin = clone(layer)
    mask, owner = clone((layer.mask, layer))
    assert mask is owner.mask
    twin.width, owner.width = 5, 7
    for own, width in [(layer.mask, 2), (copy.copy(layer.mask), 2), (twin.mask, 5), (mask, 7)]:
        assert (own.to_dense(16, heads=2)[0] == [masks.window(width + h).to_dense(16) for h in (0, 1)]).all()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_a_copy_holds_the_data_that_the_mask_was_made_with(kind, clone):
    lengths = kind([6, 10])
    mask = masks.documents(lengths, by_head)
    lengths[0], lengths[1] = 10, 6
    assert (clone(mask).to_dense(16, heads=1) == masks.documents([6, 10], "window(3)").to_dense(16)).all()


def test_bad_masks_name_their_cause():
    with pytest.raises(TypeError, match="&"):
        _ = masks.causal() and masks.window(2)
    with pytest.raises(ZeroDivisionError):
        masks.matrix(lambda b, h, i, j: 1 // 0).to_dense(4)
    for make, cause in [
        (lambda: masks.window(0), "at least 1"),
        (lambda: masks.window(2.5), "whole numbers"),
        (lambda: masks.window([1]), "window"),
        (lambda: masks.documents(4), "documents"),
        (lambda: masks.padding([1, 2]), "0 and 1"),
        (lambda: masks.matrix(np.ones((2, 2))), "bias"),
        (lambda: masks.matrix(lambda b, h, i, j: (i - j) / 2).to_dense(4), "bias"),
        (lambda: masks.from_cu_seqlens([3, 5]), "starts at 0"),
    ]:
        with pytest.raises(grille.Error, match=cause):
            make()


def families():
    """Each picture of the manual's families, by its file's name, written out pair by pair."""
    causal = J <= I
    document = np.repeat([0, 1, 2], [5, 8, 3])
    same = document[I] == document[J]
    start = np.array([0, 5, 13])[document]
    answer = np.repeat([0, 1, 2, 3], [6, 3, 4, 3])
    block = np.repeat([0, 1, 2, 3], [4, 3, 5, 4])
    bucket = np.array([0, 1, 2, 0, 1, 1, 2, 0, 0, 2, 1, 0, 2, 2, 1, 0])
    evicted = np.array([16, 4, 9, 5, 16, 8, 12, 10, 16, 11, 16, 14, 13, 16, 16, 16])
    noised_i, noised_j, lead = I < 8, J < 8, I % 8 // 2 - J % 8 // 2

    def near(one, other, side, patch):
        return abs(np.clip(one, patch // 2, side - 1 - patch // 2) - other) <= patch // 2

    return {
        "sliding_window": causal & (I - J <= 3),
        "dilated_window": (abs(I - J) <= 6) & ((I - J) % 2 == 0),
        "prefix_lm": causal | (J < 6),
        "streaming": causal & ((I - J < 4) | (J < 2)),
        "global_window": (abs(I - J) <= 2) | (I == 0) | (J == 0),
        "document": same,
        "causal_document": same & causal,
        "prefix_document": same & (causal | (J - start[J] < 3)),
        "batchify": causal & (I // 4 == J // 4),
        "shared_question": causal & ((answer[J] == 0) | (answer[I] == answer[J])),
        "causal_blockwise": causal & ((block[I] == block[J]) | (block[I] == 3)),
        "qk_sparse": causal & ~np.isin(J, [3, 9]) & ~np.isin(I, [6, 7]),
        "hash_sparse": causal & (bucket[I] == bucket[J]),
        "random_eviction": causal & (evicted[J] > I),
        "block_diffusion": noised_j & noised_i & (lead == 0)
        | ~noised_j & noised_i & (lead > 0)
        | ~noised_j & ~noised_i & (lead >= 0),
        "natten": near(I // 4, J // 4, 4, 3) & near(I % 4, J % 4, 4, 3),
        "sliding_tile": (I // 8 == J // 8) & near(I // 2 % 4, J // 2 % 4, 4, 3),
        "flamingo": np.where(J < 8, (I >= 2) & (I < 9), I >= 9),
        "video_spatial": (I < 2) | (J < 2) | (abs(I - J) < 4),
        "video_temporal": (I < 2) | (J < 2) | ((I - 2) % 7 == (J - 2) % 7),
        "video_top_k": np.array([[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1]], bool)[
            I // 4, J // 4
        ],
        "draft_tree": (J < 10) & causal
        | np.isin(
            100 * I + J, [1010, 1110, 1111, 1210, 1212, 1310, 1311, 1313, 1410, 1411, 1414, 1510, 1512, 1515]
        ),
        "draft_blocks": causal & ((J < 4) | (I // 4 == J // 4)),
    }


def test_the_manuals_families_are_what_they_claim():
    page = (ROOT / "docs/masks.md").read_text()
    pictures = {
        name: html.unescape(text) for text, name in re.findall(r'alt="([^"]*)" src="masks/(\w+).png"', page)
    }
    assert all((ROOT / f"docs/masks/{name}.png").exists() for name in pictures)
    for name, expected in families().items():
        assert (Mask(pictures[name]).to_dense(16) == expected).all(), name


def test_one_head_of_a_function_does_not_pass_for_all():
    mask = masks.matrix(lambda batch, head, i, j: j <= i - head)
    for method in (mask.to_dense, mask.to_flex, mask.to_svg, mask.work):
        with pytest.raises(grille.Error, match="heads=N"):
            method(4)
    assert mask.work(4, heads=2).visible == 10 + 6
    assert mask._repr_svg_() is None

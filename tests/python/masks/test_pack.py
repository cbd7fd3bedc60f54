"""`grille.pack`, and attention along its paths."""

import pickle

import numpy as np
import pytest
import torch

import grille
from grille import StableMask, masks

ROWS = [[5, 2, 3], [1, 2], [5, 2, 4, 9], [5, 2], [], [5, 2, 3]]


def test_each_sequence_is_found_again():
    packed = grille.pack(ROWS)
    assert packed.ids.tolist() == [5, 2, 3, 4, 9, 1, 2]
    assert packed.positions.tolist() == [0, 1, 2, 2, 3, 0, 1]
    assert packed.mask == grille.Mask("paths([-1, 0, 1, 1, 3, -1, 5])")
    assert packed.saving == 2
    assert [packed.ids[slots].tolist() for slots in packed.index] == ROWS
    assert pickle.loads(pickle.dumps(packed)).mask == packed.mask


def test_tries_of_a_size_name_their_sequences():
    tries = grille.pack(ROWS, max_tokens=5)
    assert [len(own.ids) for own in tries] == [5, 2]
    found = {
        int(number): own.ids[slots].tolist()
        for own in tries
        for number, slots in zip(own.sequences, own.index, strict=True)
    }
    assert found == dict(enumerate(ROWS))


@pytest.mark.parametrize("convert", [np.array, torch.tensor, lambda rows: map(np.int32, rows)])
def test_arrays_and_tensors_are_sequences(convert):
    assert grille.pack(convert([[1, 2], [1, 3]])).ids.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "limit", "message"),
    [
        ([1, 2], None, "list of sequences"),
        ([[[1], [2]]], None, "flat list"),
        ([[0.5]], None, "whole numbers"),
        ([[2**63]], None, "past 2"),
        (["a text"], None, "whole numbers"),
        (ROWS, 3, "sequence 2 has 4 tokens"),
        (ROWS, 0, "at least 1"),
    ],
)
def test_bad_input_is_named(rows, limit, message):
    with pytest.raises(grille.Error, match=message):
        grille.pack(rows, limit)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "inner", ["causal", "window(7)", "causal & chunks(16)", "per_head([causal, window(3)])"]
)
def test_each_path_attends_as_a_sequence_of_its_own(inner, shuffled):
    rng = np.random.default_rng(0)
    start = rng.integers(0, 99, 60).tolist()
    packed = grille.pack([start[:cut] + rng.integers(0, 99, 25).tolist() for cut in (60, 60, 31, 0)])
    count = len(packed.ids)
    place = rng.permutation(count) if shuffled else np.arange(count)
    parents = np.empty(count, int)
    parents[place] = np.where(packed.parents < 0, -1, place[packed.parents])
    torch.manual_seed(0)
    inputs = [torch.randn(1, 2, count, 16, requires_grad=True) for _ in range(3)]
    terms = {"alibi": [0.5, 0.1], "stablemask": StableMask(100), "relative_bias": torch.randn(2, 9)}
    out = grille.attention(*inputs, masks.paths(parents, inner), **terms)
    ours = torch.cat([out[:, :, place[slots]] for slots in packed.index], 2)
    alone = torch.cat(
        [
            grille.attention(*(x.double()[:, :, place[slots]] for x in inputs), inner, **terms)
            for slots in packed.index
        ],
        2,
    )
    torch.testing.assert_close(ours, alone.float(), rtol=0, atol=1e-5)
    weights = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, weights),
        torch.autograd.grad(alone, inputs, weights.double()),
        rtol=0,
        atol=1e-5,
    )

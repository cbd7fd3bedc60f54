"""Masks that differ from one example to the next, and their proofs."""

import numpy as np
import pytest

import grille
from grille import masks

PACKED = "documents([5, 0, 7], [causal | prefix(3), full, causal | prefix(6)])"


def test_each_document_has_its_own_mask():
    expected = np.zeros((12, 12), bool)
    expected[:5, :5] = np.tri(5, dtype=bool) | (np.arange(5) < 3)
    expected[5:, 5:] = np.tri(7, dtype=bool) | (np.arange(7) < 6)
    mask = masks.documents([5, 0, 7], ["causal | prefix(3)", masks.full(), "causal | prefix(6)"])
    assert str(mask) == PACKED and mask == grille.Mask(PACKED)
    np.testing.assert_array_equal(mask.to_dense(12), expected)
    assert mask.positions(12).tolist() == [[*range(5), *range(7)]]
    with pytest.raises(grille.Error, match="2 masks for 3 documents"):
        masks.documents([1, 2, 3], ["causal", "full"])


def test_a_list_of_unscored_positions_is_exact():
    assert grille.check(PACKED, 12, 3, unscored=[2, 0, 5]).checked == ["future", "packing"]
    for unscored, leaks in ([2, 0, 5], []), ([1, 0, 5], [1]), ([2, 0, 3], [2]):
        assert [own.positions for own in grille.check(PACKED, 12, 3, unscored=unscored).findings] == leaks
    with pytest.raises(grille.Error, match="2 numbers for 3 documents"):
        grille.check(PACKED, 12, 3, unscored=[2, 5])


def test_a_mask_that_follows_the_prompt_is_proved_for_each_document():
    options = {"unscored": [2, 5], "documents": [5, 7]}
    assert grille.check("causal | prefix(prompt)", 12, 3, **options)
    assert grille.check("causal | prefix(prompt)", 12, 3, unscored=4)
    assert not grille.check("block_causal(prompt)", 12, 3, unscored=[1, 2], documents=[5, 7])
    assert (
        str(grille.Mask("causal|prefix( prompt )") & "window(4)") == "(causal | prefix(prompt)) & window(4)"
    )
    with pytest.raises(grille.Error, match="`unscored` must be"):
        grille.check("causal | prefix(prompt)", 12, 3)


@pytest.mark.parametrize(("sign", "join"), [("|", grille.Mask.__or__), ("&", grille.Mask.__and__)])
def test_a_mask_that_follows_the_prompt_joins_by_its_own_operator(sign, join):
    text = f"causal {sign} prefix(prompt)"
    assert str(join(grille.Mask(text), "diagonal")) == f"{text} {sign} diagonal"


def test_block_diffusion_is_sound_for_its_own_objective():
    assert grille.check("block_diffusion(10, 4)", 20, 5, objective="diffusion").checked == ["future"]
    assert grille.check("block_diffusion(10, 4)", 20, 5, objective="diffusion")
    assert "for the objective diffusion" in str(grille.check("block_diffusion(10, 4)", 20, 5))
    # Clean tokens that see one block ahead hand it on, in the second layer.
    dense = grille.Mask("block_diffusion(8, 2)").to_dense(16)
    dense[9, 10] = True
    assert grille.check(dense, 16, 1, objective="diffusion", block=2)
    (finding,) = grille.check(dense, 16, 2, objective="diffusion", block=2).findings
    assert finding.positions == 2 and [hop.key for hop in finding.path] == [9, 10]

"""The mask reader, on files that NumPy writes."""

import numpy as np
import pytest


@pytest.mark.parametrize("dtype", ["?", "u1", "<i2", ">i4", "<i8", ">u8"])
@pytest.mark.parametrize(("order", "version"), [("C", (1, 0)), ("F", (1, 0)), ("F", (2, 0)), ("C", (3, 0))])
def test_a_mask_is_read_in_any_integer_type_order_and_version(probe, tmp_path, dtype, order, version):
    mask = np.random.default_rng(0).integers(0, 2, (2, 3, 5)).astype(dtype, order=order)
    with open(tmp_path / "mask.npy", "wb") as file:
        np.lib.format.write_array(file, mask, version)
    result = probe.json("npy", tmp_path / "mask.npy")
    assert (result["shape"], result["values"]) == ([2, 3, 5], mask.astype(int).flatten().tolist())


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.eye(2), "`bias`"),
        (np.eye(2, dtype="f2"), "`bias`"),
        (np.array([0, 256]), "element 1"),
        (np.array([-1], "i1"), "element 0"),
        (np.array(["a"]), "'<U1'"),
        (np.array([None]), "'|O'"),
        (np.zeros(2, [("a", "?")]), "records"),
    ],
)
def test_other_arrays_are_no_masks(probe, tmp_path, array, cause):
    np.save(tmp_path / "mask.npy", array)
    assert cause in probe.error("npy", tmp_path / "mask.npy")

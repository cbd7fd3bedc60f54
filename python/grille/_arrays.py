"""NumPy arrays and PyTorch tensors, without importing PyTorch."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Error

Array = NDArray[Any]


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_tracing() -> bool:
    """Whether torch.compile is reading this code rather than running it."""
    return "torch" in sys.modules and bool(sys.modules["torch"].compiler.is_dynamo_compiling())


def to_numpy(value: Any) -> Array:
    """Shares memory where it can. NumPy has no bfloat16, so that is widened."""
    if is_tensor(value):
        value = value.detach()
        value = (value.float() if value.dtype == sys.modules["torch"].bfloat16 else value).numpy(force=True)
    return np.asarray(value)


def to_integers(name: str, value: Any) -> Array:
    array = to_numpy(value)
    if array.size and array.dtype.kind not in "biu":
        raise Error(f"{name} must hold whole numbers, not {array.dtype}.")
    return np.asarray(array, np.int64, order="C")


def to_flags(name: str, value: Any) -> Array:
    array = to_numpy(value)
    if array.dtype.kind not in "biu":
        raise Error(
            f"{name} holds {array.dtype}. A mask is Boolean, and true means visible; scores go in bias."
        )
    if array.dtype.kind != "b" and ((array != 0) & (array != 1)).any():
        raise Error(f"{name} holds integers other than 0 and 1.")
    return array.astype(bool, copy=False)

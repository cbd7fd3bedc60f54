"""Lets an array of one number stand for an object, since a compiled graph can only carry tensors.

The object lives as long as the array, or a tensor that shares its memory.
"""

import secrets
import weakref
from typing import Any

import numpy as np

from .._arrays import Array
from .._core import Error

_held: dict[int, Any] = {}


def hold(value: object) -> Array:
    number = secrets.randbits(63)  # so that a graph that another process saved finds no object here
    handle = np.array([number], np.int64)
    _held[number] = value
    weakref.finalize(handle, _held.pop, number).atexit = False
    return handle


def held(handle: Any) -> Any:
    try:
        return _held[int(handle[0])]
    except KeyError:
        raise Error("A graph refers to a mask that is gone, or that belongs to another process.") from None

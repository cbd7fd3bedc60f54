"""Masks given by a Python function f(batch, head, i, j), evaluated for many pairs at a time."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, to_flags
from .._core import Error

Function = Callable[[Any, Any, Any, Any], Any]


class Unused:
    """Stands for a batch row or head that the function is thought not to read. Any use of it raises."""

    def _used(self, *arguments: Any, **options: Any) -> Any:
        raise Error(
            "matrix: the function reads its batch or head argument only for some pairs. Read it for all."
        )

    __eq__ = __ne__ = __bool__ = __hash__ = __index__ = __array__ = __array_ufunc__ = __str__ = _used


def through_vmap(function: Function, batch: Any, head: Any, first: int, rows: int, keys: int) -> Any:
    """As FlexAttention calls it: on tensors that act as single numbers."""
    torch = sys.modules["torch"]
    from torch.nn.attention.flex_attention import create_mask

    batch, head = (value if isinstance(value, Unused) else torch.tensor(value) for value in (batch, head))
    return create_mask(lambda _b, _h, i, j: function(batch, head, i + first, j), 1, 1, rows, keys, "cpu")[
        0, 0
    ]


def through_broadcasting(function: Function, batch: Any, head: Any, first: int, rows: int, keys: int) -> Any:
    result = function(batch, head, np.arange(first, first + rows)[:, None], np.arange(keys)[None, :])
    if np.ndim(result) != 2:  # a constant, or a reduction that would mix the pairs
        raise ValueError("the result is not [queries, keys]")
    return result


def pair_by_pair(function: Function, batch: Any, head: Any, first: int, rows: int, keys: int) -> Any:
    return np.array([[function(batch, head, i, j) for j in range(keys)] for i in range(first, first + rows)])


def evaluate(function: Function, batch: Any, head: Any, first: int, rows: int, keys: int) -> Array:
    """Tries the quickest way first. If none works, the first way's error is the one raised."""
    ways = [through_vmap] if "torch" in sys.modules else []
    errors = []
    for way in [*ways, through_broadcasting, pair_by_pair]:
        try:
            result = way(function, batch, head, first, rows, keys)
        except Exception as error:
            errors.append(error)
        else:
            return np.ascontiguousarray(
                np.broadcast_to(to_flags("matrix: the function's result", result), (rows, keys))
            )
    raise errors[0]


def works(way: Callable[..., Any], function: Function, batch: Any, head: Any) -> bool:
    try:
        way(function, batch, head, 0, 2, 2)
    except Exception:
        return False
    return True


def axes_read(function: Function) -> list[str]:
    """Which of batch and heads it is seen to read, by any way of calling it."""
    trials = {"batch": (Unused(), 0), "heads": (0, Unused())}
    failing = [name for name, trial in trials.items() if not works(evaluate, function, *trial)]
    return failing if failing and works(evaluate, function, 0, 0) else []


def arguments_read(function: Function) -> tuple[bool, bool]:
    """Whether it may read the batch row, and the head. Plain Python may skip a read, so it counts as one."""
    way = through_vmap if "torch" in sys.modules else through_broadcasting
    return not works(way, function, Unused(), 0), not works(way, function, 0, Unused())


def function_mask(function: Function, reads_batch: bool, reads_head: bool) -> _core.Mask:
    def rows(batch: int, head: int, first: int, count: int, keys: int) -> Array:
        return evaluate(
            function, batch if reads_batch else Unused(), head if reads_head else Unused(), first, count, keys
        )

    return _core.function(rows, reads_batch, reads_head)

"""The sizes that a mask is laid over."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import Array, to_integers
from .._core import Error


class Extent(NamedTuple):
    """With the place of the queries among the keys. By default the last query sits at the last key."""

    queries: int
    keys: int
    batch: int
    heads: int
    q_offset: int | None = None
    q_index: Any = None

    def q_rows(self) -> Array | None:
        return None if self.q_index is None else per_row("q_index", self.q_index, self.batch, self.queries)

    def cache_key(self) -> object:
        index = self.q_rows()
        return self[:5], None if index is None else index.tobytes()

    def native(self) -> _core.Extent:
        index = self.q_rows()
        if self.q_offset is not None and abs(self.q_offset) > 2**60:
            raise Error(f"q_offset must be at most 2^60, not {self.q_offset}.")
        return _core.Extent(*self[:5], index)


def per_row(name: str, value: Any, batch: int, length: int) -> Array:
    array = to_integers(name, value)
    if array.shape not in [(length,), (1, length), (batch, length)]:
        raise Error(f"{name} is {list(array.shape)} but must be [{batch}, {length}] or [{length}].")
    return np.ascontiguousarray(np.broadcast_to(array, (batch, length)))

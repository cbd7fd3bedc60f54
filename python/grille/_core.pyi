from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
__version__: str

class Error(ValueError):
    """Bad input. The message names the cause."""

class Lists:
    def __init__(self, rows: Sequence[_Array], per_row: bool, /) -> None: ...

class Extent:
    def __init__(
        self, queries: int, keys: int, batch: int, heads: int, q_offset: int | None, q_index: _Array | None
    ) -> None: ...

class Mask:
    length: int | None
    batch: int | None
    heads: int | None
    has_structure: bool
    follows_paths: bool
    def to_full_text(self) -> str: ...
    def equals(self, other: Mask, /) -> bool: ...
    def positions(self, keys: int, row: int, /) -> _Array: ...
    def is_exact_cut(self, cut: int, length: int, heads: int, /) -> bool: ...
    def to_dense(self, extent: Extent, /) -> _Array: ...
    def to_svg(self, extent: Extent, /) -> str: ...

class Plan:
    visible: int
    computed: int
    reordered: bool
    def __init__(self, mask: Mask, extent: Extent, keeps_order: bool = False) -> None: ...
    def order(self) -> tuple[_Array, _Array]: ...
    def spans(self) -> tuple[_Array, _Array] | None: ...
    def blocks(self, size: int, painted: bool, /) -> tuple[_Array, _Array]: ...

class Terms:
    in_bf16: bool
    def __init__(
        self,
        scale: float | None,
        softcap: float | None,
        alibi: Sequence[float],
        relative_bias: _Array | None,
        bias: _Array | None,
        sinks: Sequence[float],
        horizon: int | None,
        gamma: Sequence[float],
        relative_gain: _Array | None,
        dropout: float,
        seed: int,
        positions: _Array | None,
    ) -> None: ...

def measure_fma_peak() -> float: ...
def simd_targets() -> list[str]: ...
def use_simd_target(name: str, /) -> None: ...
def parse(text: str, /) -> Mask: ...
def documents_with(lengths: Lists, inners: Sequence[Mask], /) -> Mask: ...
def per_head(masks: Sequence[Mask], /) -> Mask: ...
def matrix(array: _Array, /) -> Mask: ...
def function(
    rows: Callable[[int, int, int, int, int], _Array], reads_batch: bool, reads_head: bool, /
) -> Mask: ...
def pack(ids: _Array, lengths: Sequence[int], max_tokens: int | None) -> list[tuple[_Array, ...]]: ...
def multiplies_bf16() -> bool: ...
def forward(
    plan: Plan,
    terms: Terms,
    inputs: Sequence[_Array],
    out: _Array,
    saved: _Array | None,
    lse: _Array | None,
    weights: _Array | None,
    threads: int | None,
) -> None: ...
def backward(
    plan: Plan,
    terms: Terms,
    inputs: Sequence[_Array],
    out: _Array,
    saved: _Array,
    d_out: _Array,
    d_lse: _Array | None,
    d_inputs: Sequence[_Array],
    d_terms: Sequence[_Array | None],
    threads: int,
) -> None: ...
def token_terms(plan: Plan, terms: Terms, /) -> tuple[_Array, _Array, _Array]: ...
def dropout_keeps(plan: Plan, terms: Terms, /) -> _Array: ...

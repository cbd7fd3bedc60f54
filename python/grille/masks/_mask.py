"""The Mask type."""

from __future__ import annotations

import copy
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._arrays import Array, is_tensor, is_tracing, to_flags, to_integers, to_numpy
from .._core import Error
from . import _handles
from ._extent import Extent
from ._functions import arguments_read, axes_read, function_mask

T = TypeVar("T")


class Work(NamedTuple):
    """What a mask costs, in pairs summed over batch rows and heads."""

    visible: int
    """The pairs that the mask shows."""
    computed: int
    """Those in the tiles that the kernel runs, hidden ones included."""
    reordered: bool
    """Whether the planner sorted the tokens."""


class Mask:
    """Which keys each query sees: an immutable value. `Mask(text)` parses one; `grille.masks` builds them.

    `a & b` shows the pairs that both show, `a | b` those that either shows, and `~a` those that `a` hides.
    """

    __module__ = "grille._mask"  # as in checkpoints: torch.load's safe globals go by this name

    # A mask is the name of a constructor with its arguments, and the engine's mask that they make. A tracer
    # cannot follow the engine, so under one it is made on first use.
    _recipe: tuple[str, tuple[Any, ...]]
    _made: Compiled | None
    _handle: Array | None

    __array_ufunc__ = None  # so that `array & mask` comes here

    def __init__(self, text: str) -> None:
        self._start("parse", (text,))

    def _start(self, name: str, arguments: tuple[Any, ...]) -> None:
        self._recipe = (name, arguments)
        self._made = self._handle = None
        if not is_tracing():
            self._compile()

    def _compile(self) -> Compiled:
        name, arguments = self._recipe
        made = self._made = Compiled(name, arguments)
        self._handle = _handles.hold(made)
        # Only a function needs the recipe, to be copied. The data may be large, or change later.
        if name == "function":
            self._recipe = (name, (arguments[0], made.reads))
        else:
            self._recipe = (name, snapshot(arguments)) if made.functions else ("", ())
        return made

    @property
    def _compiled(self) -> Compiled:
        return self._compile() if self._made is None else self._made

    @property
    def _native(self) -> _core.Mask:
        return self._compiled.native

    @property
    def length(self) -> int | None:
        """The number of keys that the mask's data covers, or None if it fits any."""
        return self._native.length

    def __invert__(self) -> Mask:
        return build("invert", self)

    def __and__(self, other: Any) -> Mask:
        return build("both", self, as_mask(other))

    def __rand__(self, other: Any) -> Mask:
        return build("both", as_mask(other), self)

    def __or__(self, other: Any) -> Mask:
        return build("either", self, as_mask(other))

    def __ror__(self, other: Any) -> Mask:
        return build("either", as_mask(other), self)

    def __bool__(self) -> bool:
        raise TypeError(
            "A mask is neither true nor false. Join masks with &, | and ~, not with and, or and not."
        )

    def __eq__(self, other: object) -> bool:
        """Whether two masks are written alike and hold the same data."""
        return isinstance(other, Mask) and self._native.equals(other._native)

    def __hash__(self) -> int:
        text = str(self)
        return hash(self.length if "matrix" in text else text)  # a file and its array are equal

    def __str__(self) -> str:
        return str(self._native)

    def __repr__(self) -> str:
        text = str(self)
        return f"Mask({text!r})" if len(text) <= 2000 else f"<Mask {text[:200]}...>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._compiled.functions:
            return build, (self._recipe[0], *self._recipe[1])
        return Mask, (self._native.to_full_text(),)

    def __copy__(self) -> Mask:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Mask:
        """A function may be a method, or hold state of its own, and then the copy reads a copy of that."""
        if not self._compiled.functions:
            return self
        name, arguments = recipe = copy.deepcopy(self._recipe, memo)
        if recipe is self._recipe:
            return self
        twin: Mask | None = memo.get(id(self))  # made meanwhile, if that state holds this mask
        return build(name, *arguments) if twin is None else twin

    def _repr_svg_(self) -> str | None:
        try:
            return self.to_svg(self.length or 32)
        except Error:
            return None  # a notebook then shows its text

    def _extent(
        self, queries: int, keys: int | None, batch: int | None, heads: int | None, *place: Any
    ) -> Extent:
        """Sizes that are left out are the mask's own. `place` is q_offset and q_index."""
        self._check_axes(batch, heads)
        batch = (self._native.batch or 1) if batch is None else batch
        heads = (self._native.heads or 1) if heads is None else heads
        return Extent(queries, queries if keys is None else keys, batch, heads, *place)

    def _check_axes(self, batch: int | None, heads: int | None) -> None:
        """A function has no sizes of its own, and its first head must not pass for all of them."""
        given = {"batch": batch, "heads": heads}
        for function in self._compiled.functions:
            for name in axes_read(function):
                if given[name] is None and getattr(self._native, name) is None:
                    raise Error(f"The mask's function differs along {name}. Pass {name}=N.")

    def to_dense(
        self,
        queries: int,
        keys: int | None = None,
        *,
        batch: int | None = None,
        heads: int | None = None,
        q_offset: int | None = None,
        q_index: Any = None,
    ) -> Array:
        """A Boolean array in which true means visible.

        It is [queries, keys], or [batch, heads, queries, keys] when either is given or the mask's data has
        them.
        """
        if batch is None and q_index is not None and np.ndim(to_numpy(q_index)) == 2:
            batch = len(q_index)
        native = self._native
        dense = native.to_dense(self._extent(queries, keys, batch, heads, q_offset, q_index).native())
        is_plain = all(size is None for size in (batch, heads, native.batch, native.heads))
        return dense[0, 0] if is_plain else dense

    def to_svg(
        self, queries: int, keys: int | None = None, *, batch: int | None = None, heads: int | None = None
    ) -> str:
        """A picture, with queries running down and keys across."""
        return self._native.to_svg(self._extent(queries, keys, batch, heads).native())

    def to_flex(
        self,
        queries: int,
        keys: int | None = None,
        *,
        batch: int | None = None,
        heads: int | None = None,
        q_offset: int | None = None,
        q_index: Any = None,
        device: Any = "cpu",
        block_size: int = 128,
    ) -> Any:
        """FlexAttention's BlockMask, built from the runs of visible keys without visiting each pair."""
        from ._block_mask import unpermuted_block_mask  # it loads PyTorch

        extent = self._extent(queries, keys, batch, heads, q_offset, q_index)
        return unpermuted_block_mask(self._native, extent, block_size, device)

    def work(
        self, queries: int, keys: int | None = None, *, batch: int | None = None, heads: int | None = None
    ) -> Work:
        """Plans the mask, and says what attention under it would compute."""
        plan = self._compiled.plan(self._extent(queries, keys, batch, heads))
        return Work(plan.visible, plan.computed, plan.reordered)

    def positions(self, keys: int) -> Array:
        """[batch, keys]: indices, or under `documents`, `padding` and `paths` the kept tokens before each
        in its document and on its path.
        """
        return np.stack([self._native.positions(keys, row) for row in range(self._native.batch or 1)])


class Compiled:
    """The engine's mask, and its last plan: a model's layers mostly ask for the same one."""

    def __init__(self, name: str, arguments: tuple[Any, ...]) -> None:
        parts = arguments[-1] if name in ("per_head", "documents_with") else arguments
        self.functions: list[Any] = [f for x in parts if isinstance(x, Mask) for f in x._compiled.functions]
        self._last: dict[str, tuple[object, Any]] = {}
        self.native: _core.Mask
        if name == "function":
            self.functions = [arguments[0]]
            # A copy is told what the original reads, since its function's state may not be restored yet.
            self.reads = arguments[1] if len(arguments) > 1 else arguments_read(arguments[0])
            self.native = function_mask(arguments[0], *self.reads)
        elif name == "matrix":
            self.native = _core.matrix(dense_mask(arguments[0]))
        elif name == "per_head":
            self.native = _core.per_head([part._native for part in parts])
        elif name == "documents_with":
            lengths = engine_argument("documents", arguments[0])
            self.native = _core.documents_with(lengths, [part._native for part in parts])
        else:
            converted = [engine_argument(name, argument) for argument in arguments]
            try:
                self.native = getattr(_core, name)(*converted)
            except TypeError:
                given = ", ".join(type(argument).__name__ for argument in arguments)
                raise Error(
                    f"{name}: it cannot be made from ({given}). See help(grille.masks.{name})."
                ) from None

    def cached(self, kind: str, extent: Extent, make: Callable[[], T]) -> T:
        """Keeps the last of each kind. A function may read data that changes, so nothing is kept for one."""
        key, last = extent.cache_key(), self._last.get(kind)
        made = last[1] if last is not None and last[0] == key else make()
        if not self.functions:
            self._last[kind] = (key, made)
        return made

    def plan(self, extent: Extent) -> _core.Plan:
        return self.cached("plan", extent, lambda: _core.Plan(self.native, extent.native()))


def snapshot(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(snapshot(item) for item in value)
    return value if isinstance(value, (Mask, str, int)) else to_numpy(value).copy()


def document_lengths(starts: Array) -> list[Array]:
    """For each row of [batch, tokens], the lengths between the tokens at which a document starts."""
    return [np.diff([0, *np.flatnonzero(row), len(row)]) for row in starts]


def dense_mask(value: Any) -> Array:
    array = to_flags("the mask", value)
    # Axes that were only expanded are shared again.
    kept = tuple(slice(1 if stride == 0 else None) for stride in array.strides[:-1])
    return np.ascontiguousarray(array[kept])


def engine_argument(name: str, value: Any) -> Any:
    if isinstance(value, Mask):
        return value._native
    if isinstance(value, (str, int)):
        return value
    is_nested = (
        isinstance(value, (list, tuple))
        and len(value) > 0
        and hasattr(value[0], "__len__")
        and getattr(value[0], "ndim", 1) > 0
    )
    convert = to_flags if name == "padding" else to_integers
    rows = [convert(f"{name}: the data", row) for row in (value if is_nested else [value])]
    if not is_nested and rows[0].ndim == 0:
        return int(rows[0])
    if not is_nested and rows[0].ndim == 2:
        rows, is_nested = list(rows[0]), True
    if any(row.ndim != 1 for row in rows):
        raise Error(f"{name}: expected a list, or a list for each batch row.")
    return _core.Lists([np.ascontiguousarray(row, np.int64) for row in rows], is_nested)


def build(name: str, *arguments: Any) -> Mask:
    mask = Mask.__new__(Mask)
    mask._start(name, arguments)
    return mask


def constant(name: str, *arguments: str) -> Mask:
    """`build` for a mask without data. The last few are kept, and so are their plans."""
    return (build if is_tracing() else kept_constant)(name, *arguments)


kept_constant = functools.lru_cache(maxsize=16)(build)


def as_mask(value: Any) -> Mask:
    """From a mask, its text, a Boolean array, a .npy file's path, or a function."""
    if isinstance(value, Mask):
        return value
    if isinstance(value, str):
        return Mask(value) if "matrix" in value or len(value) > 200 else constant("parse", value)
    if isinstance(value, os.PathLike):
        quoted = os.fspath(value).replace("\\", "\\\\").replace('"', '\\"')
        return Mask(f'matrix("{quoted}")')
    if is_tensor(value) or isinstance(value, (np.ndarray, list, tuple)):
        return build("matrix", value)
    if callable(value):
        return build("function", value)
    raise TypeError(f"Expected a mask, its text, a Boolean array or a function, not {type(value).__name__}.")


def as_masks(value: Any) -> list[Mask]:
    """From one mask, or a list of them that repeats over the layers."""
    is_stack = isinstance(value, (list, tuple)) and not any(isinstance(part, list) for part in value)
    if is_stack and not value:
        raise Error("The list of masks is empty.")
    return [as_mask(part) for part in (value if is_stack else [value])]

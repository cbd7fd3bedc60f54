"""`Call`: the arguments of one attention call, which every route takes."""

import math
import secrets
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, has_derivative, is_tensor, to_numpy
from .._core import Error
from ..masks._extent import Extent, per_row
from ..masks._mask import as_mask

LEARNED = ("bias", "relative_bias", "relative_gain", "sinks")


@dataclass(frozen=True)
class StableMask:
    """StableMask (Yin et al., ICML 2024): each future position t below `horizon` adds exp(-gamma t) to the
    softmax's denominator. `gamma` is a number or one for each head; by default 2^(-8h/H), h = 1...H.
    """

    __module__ = "grille._terms"  # as in checkpoints: torch.load's safe globals go by this name

    horizon: int
    gamma: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.horizon, "__index__"):
            raise Error(f"StableMask: horizon must be a whole number, not {self.horizon!r}.")


@dataclass
class Call:
    """The fields mean what they do in `attention`. Its route converts them in place to what it needs."""

    # The inputs, which have gradients. The kernel and the operator take them in this order.
    q: Any
    k: Any
    v: Any
    bias: Any
    relative_bias: Any
    relative_gain: Any
    sinks: Any
    # The options, which have none. A number may be a tensor until `read_scalars`.
    mask: Any  # a Mask after `check_inputs`
    scale: Any
    q_offset: Any
    q_index: Any
    positions: Any
    softcap: Any
    alibi: Any
    stablemask: StableMask | None
    dropout: float
    seed: Any
    wants_lse: bool = False
    wants_weights: bool = False  # only NumPy's route has them

    @property
    def learned(self) -> tuple[Any, ...]:
        return self.bias, self.relative_bias, self.relative_gain, self.sinks

    @property
    def inputs(self) -> tuple[Any, ...]:
        return self.q, self.k, self.v, *self.learned

    @property
    def extent(self) -> Extent:
        batch, heads, queries, _ = self.q.shape
        return Extent(queries, self.k.shape[2], batch, heads, self.q_offset, self.q_index)

    def with_inputs(self, inputs: Sequence[Any]) -> "Call":
        """A copy. `dataclasses.replace` is slow enough to show in a small call's time."""
        return Call(*inputs, *list(vars(self).values())[len(inputs) :])

    def convert_learned(self, convert: Callable[[str, Any], Any]) -> None:
        """Replaces each learned term that is given by `convert(name, term)`."""
        for name in LEARNED:
            if (term := getattr(self, name)) is not None:
                setattr(self, name, convert(name, term))

    def check_options(self) -> None:
        if self.stablemask is not None and not isinstance(self.stablemask, StableMask):
            raise TypeError("attention: stablemask must be a grille.StableMask.")
        fixed = {
            "scale": self.scale,
            "softcap": self.softcap,
            "alibi": self.alibi,
            "StableMask's gamma": None if self.stablemask is None else self.stablemask.gamma,
            "dropout": self.dropout,
        }
        for name, value in fixed.items():
            if value is not None and has_derivative(value):
                advice = "Detach it; bias and relative_bias can be learned."
                raise Error(f"attention: {name} has no gradient here. {advice}")
        for name, value in (("q_offset", self.q_offset), ("seed", self.seed)):
            if isinstance(value, float) or (is_tensor(value) and value.is_floating_point()):
                raise Error(f"attention: {name} must be a whole number.")
        if isinstance(self.seed, int):  # so that it fits a tensor
            self.seed %= 2**63
        self.dropout = float(to_numpy(self.dropout) if is_tensor(self.dropout) else self.dropout)

    def check_inputs(self) -> None:
        q, k, v, mask = self.q, self.k, self.v, self.mask
        if not is_tensor(q) == is_tensor(k) == is_tensor(v):
            raise TypeError("attention: q, k and v must all be tensors or all be arrays.")
        if not is_tensor(q):
            self.q, self.k, self.v = q, k, v = to_numpy(q), to_numpy(k), to_numpy(v)
        check_shapes(q, k, v)
        if mask is None:
            raise TypeError('attention: the mask is None. Pass "full" to hide nothing.')
        if (is_tensor(mask) or isinstance(mask, np.ndarray)) and mask.ndim > 1:
            mask = broadcast_keys(mask, (*q.shape[:3], k.shape[2]))
        self.mask = as_mask(mask)

    def check_types(self, allowed: tuple[Any, ...]) -> None:
        q, k, v = self.q.dtype, self.k.dtype, self.v.dtype
        if q not in allowed or k != q or v != q:
            raise Error(f"attention: q, k and v must have one floating-point type, not {q}, {k} and {v}.")

    def draw_seed(self) -> None:
        """Tensors use PyTorch's generator, so manual_seed and activation checkpointing repeat the seed."""
        if self.dropout and self.seed is None:
            if is_tensor(self.q):
                self.seed = sys.modules["torch"].randint(2**62, (), device="cpu")
            else:
                self.seed = secrets.randbits(63)

    def read_scalars(self) -> None:
        """Makes them Python's numbers. Those are copies, which the backward pass can safely read again."""
        self.scale, self.seed = scalar(float, self.scale), scalar(int, self.seed)
        if self.scale is not None and not math.isfinite(self.scale):
            raise Error(f"attention: scale is {self.scale}.")
        self.q_offset, self.softcap = scalar(int, self.q_offset), scalar(float, self.softcap)
        if self.stablemask is not None:
            horizon, gamma = scalar(int, self.stablemask.horizon), self.stablemask.gamma
            self.stablemask = StableMask(horizon, None if gamma is None else to_numpy(gamma).tolist())
        if self.seed is not None:
            self.seed %= 2**63

    def plan(self) -> _core.Plan:
        plan: _core.Plan = self.mask._compiled.plan(self.extent)
        return plan

    def native_terms(self) -> _core.Terms:
        batch, heads, _, _ = self.q.shape
        bias, stablemask, positions = self.bias, self.stablemask, self.positions
        return _core.Terms(
            self.scale,
            self.softcap,
            per_head("alibi", self.alibi, heads),
            table("relative_bias", self.relative_bias),
            None if bias is None else four_axes(to_numpy(bias).astype(np.float32, copy=False)),
            per_head("sinks", self.sinks, heads),
            None if stablemask is None else stablemask.horizon,
            [] if stablemask is None else per_head("StableMask's gamma", stablemask.gamma, heads),
            table("relative_gain", self.relative_gain),
            self.dropout,
            self.seed or 0,
            None if positions is None else per_row("positions", positions, batch, self.k.shape[2]),
        )


def check_shapes(q: Any, k: Any, v: Any) -> None:
    for name, x in (("q", q), ("k", k), ("v", v)):
        if x.ndim != 4:
            raise Error(f"attention: {name} is {list(x.shape)} but must be [batch, heads, length, dim].")
    if q.shape[0] != k.shape[0] or q.shape[3] != k.shape[3] or q.shape[3] == 0:
        raise Error(
            f"attention: q is {list(q.shape)} but k is {list(k.shape)}. They need the same batch and dim."
        )
    if k.shape[:3] != v.shape[:3]:
        raise Error(
            f"attention: k is {list(k.shape)} but v is {list(v.shape)}. They need the same batch, "
            "heads and length."
        )
    if k.shape[1] == 0 or q.shape[1] % k.shape[1] != 0:
        raise Error(
            f"attention: q has {q.shape[1]} heads and k has {k.shape[1]}. "
            "The first must be a multiple of the second."
        )


def broadcast_keys(array: Any, pairs: tuple[int, ...]) -> Any:
    """An array as `matrix` takes it: with every key, and not empty. Without pairs, any mask will do."""
    if array.shape[-1] == 1:
        shape = (*array.shape[:-1], pairs[3])
        array = np.broadcast_to(array, shape) if isinstance(array, np.ndarray) else array.expand(shape)
    sizes = zip(array.shape[::-1], pairs[::-1], strict=False)
    has_no_pairs = any(size == 0 for size in array.shape) and all(
        size == 1 or size == whole for size, whole in sizes
    )
    return "diagonal" if has_no_pairs else array


def scalar(kind: type, value: Any) -> Any:
    return None if value is None else kind(to_numpy(value).item() if is_tensor(value) else value)


def per_head(name: str, value: Any, heads: int) -> list[float]:
    if value is None:
        return []
    array = to_numpy(value)
    if array.shape not in [(), (heads,)]:
        raise Error(
            f"attention: {name} is {list(array.shape)} but must be one number, "
            f"or one for each of {heads} heads."
        )
    return [float(number) for number in np.full(heads, array)]


def table(name: str, value: Any) -> Array | None:
    if value is None:
        return None
    array = np.ascontiguousarray(to_numpy(value), np.float32)
    if array.ndim != 2 or array.size == 0:
        raise Error(f"attention: {name} is {list(array.shape)} but must be [heads, 2R + 1].")
    return array


def four_axes(bias: Any) -> Any:
    if bias.ndim > 4:
        raise Error(
            f"attention: bias is {list(bias.shape)}, which does not broadcast to [batch, heads, "
            "queries, keys]."
        )
    return bias[(None,) * (4 - bias.ndim)]

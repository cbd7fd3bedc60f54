"""The options of one attention call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import Array, is_tensor, to_numpy
from .._core import Error
from ..masks._mask import per_row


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


class Options(NamedTuple):
    """The options that have no gradient. A number may be a tensor until they are `settled`."""

    scale: float | None
    q_offset: int | None
    q_index: Any
    positions: Any
    softcap: float | None
    alibi: Any
    horizon: int | None
    gamma: Any
    dropout: float
    seed: Any


def settled(options: Options) -> Options:
    """With plain numbers. They are copies, since the backward pass reads them again."""

    def number(kind: type, value: Any) -> Any:
        return None if value is None else kind(to_numpy(value).item() if is_tensor(value) else value)

    scale, seed = number(float, options.scale), number(int, options.seed)
    if scale is not None and not math.isfinite(scale):
        raise Error(f"attention: scale is {scale}.")
    return options._replace(
        scale=scale,
        q_offset=number(int, options.q_offset),
        softcap=number(float, options.softcap),
        horizon=number(int, options.horizon),
        gamma=None if options.gamma is None else to_numpy(options.gamma).tolist(),
        seed=None if seed is None else seed % 2**63,
    )


class Learned(NamedTuple):
    """The terms that have one, each an array, a tensor or None."""

    bias: Any
    relative_bias: Any
    relative_gain: Any
    sinks: Any


def sizes_of(q: Any, k: Any) -> tuple[int, int, int, int]:
    return q.shape[2], k.shape[2], q.shape[0], q.shape[1]


def per_head(name: str, value: Any, heads: int) -> list[float]:
    if value is None:
        return []
    array = to_numpy(value)
    if array.shape not in [(), (heads,)]:
        raise Error(
            f"attention: {name} is {list(array.shape)} but must be one number, "
            f"or one for each of {heads} heads."
        )
    return [float(number) for number in np.broadcast_to(array, (heads,))]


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


def engine_terms(options: Options, learned: Learned, sizes: tuple[int, int, int, int]) -> _core.Terms:
    _, keys, batch, heads = sizes
    return _core.Terms(
        options.scale,
        options.softcap,
        per_head("alibi", options.alibi, heads),
        table("relative_bias", learned.relative_bias),
        None if learned.bias is None else four_axes(to_numpy(learned.bias).astype(np.float32, copy=False)),
        per_head("sinks", learned.sinks, heads),
        options.horizon,
        per_head("StableMask's gamma", options.gamma, heads),
        table("relative_gain", learned.relative_gain),
        options.dropout,
        options.seed or 0,
        None if options.positions is None else per_row("positions", options.positions, batch, keys),
    )


class Tokens(NamedTuple):
    """What the engine works out for each token, for the routes that do not use its kernel."""

    query_positions: Array  # [batch, queries], int32; zeros unless a term needs them
    key_positions: Array  # [batch, keys], likewise
    stable_log_z: Array | None  # [batch, heads, queries]


def tokens_of(
    plan: _core.Plan, options: Options, learned: Learned, sizes: tuple[int, int, int, int]
) -> Tokens:
    """Also checks the terms."""
    queries, keys, batch, heads = sizes
    # Only the shapes of the learned terms matter here. They may be large, on another device, or traced.
    blanks = (None if term is None else np.broadcast_to(np.float32(0), tuple(term.shape)) for term in learned)
    blank = Learned(*blanks)
    per_head("sinks", blank.sinks, heads)
    terms = engine_terms(options, blank._replace(sinks=None), sizes)
    query_positions, key_positions, log_z = _core.token_terms(plan, terms)
    return Tokens(
        np.resize(query_positions, (batch, queries)),
        np.resize(key_positions, (batch, keys)),
        None if options.horizon is None else log_z.reshape(batch, heads, queries),
    )

"""Attention by its definition, over all pairs, for float64. PyTorch differentiates it by itself."""

import math
import sys
from typing import Any

import numpy as np

from .. import _core
from .._arrays import is_tensor
from ..masks._mask import Mask, extent_of
from .call import Learned, Options, engine_terms, settled, sizes_of, tokens_of
from .scores import from_table, pair_terms, score_of, table_terms


def plain_attention(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned
) -> tuple[Any, Any, Any]:
    """The output, the log of the denominator, and the weights."""
    xp: Any = sys.modules["torch"] if is_tensor(q) else np
    where = xp.where

    def own(array: Any) -> Any:
        return array if xp is np else xp.as_tensor(array, device=q.device)

    def constant(array: Any) -> Any:
        return array if xp is np else array.detach()

    options = settled(options)
    sizes = queries, keys, batch, heads = sizes_of(q, k)
    plan = mask._compiled.plan(sizes, options.q_offset, options.q_index)
    tokens = tokens_of(plan, options, learned, sizes)
    visible = own(mask._compiled.native.to_dense(extent_of(sizes, options.q_offset, options.q_index)))
    group = own(np.arange(heads) // (heads // k.shape[1]))
    k, v = k[:, group], v[:, group]

    # Products would carry a NaN to pairs that are hidden, so it is taken out and put back where it is seen.
    broken_scores = ~xp.isfinite(q).all(-1)[..., None] | ~xp.isfinite(k).all(-1)[..., None, :]
    broken_values = ~xp.isfinite(v)
    q, k, v = (where(xp.isfinite(x), x, 0) for x in (q, k, v))
    terms = pair_terms(options, learned, tokens, q, own)
    pairs = [own(index) for index in np.ogrid[:batch, :heads, :queries, :keys]]
    scores = score_of(xp, terms, q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[3]), *pairs)
    scores = where(visible, where(broken_scores, math.nan, scores), -math.inf)

    nothing = own(np.full((batch, heads, queries, 1), -math.inf))
    parts = [scores, nothing if tokens.stable_log_z is None else own(tokens.stable_log_z)[..., None]]
    if learned.sinks is not None:
        parts.append(xp.zeros_like(nothing) + learned.sinks.reshape(-1, 1, 1))
    logits = xp.concatenate(parts, -1)
    largest = xp.amax(constant(logits), -1)[..., None]
    is_empty = largest == -math.inf
    largest = where(is_empty, 0, largest)
    powers = xp.exp(logits - largest)
    total = where(is_empty, 1, powers.sum(-1)[..., None])
    weights = powers[..., :keys] / total
    if learned.relative_gain is not None:
        terms |= table_terms("gain", learned.relative_gain, own)
        weights = weights * from_table(xp, terms, "gain", *pairs)
    if options.dropout:
        keeps = _core.dropout_keeps(plan, engine_terms(options, Learned(None, None, None, None), sizes))
        weights = weights * own(keeps) / (1 - options.dropout)
    weights = where(visible, weights, 0)
    sees_broken = where(visible, 1.0, 0.0) @ where(broken_values, 1.0, 0.0) > 0
    out = where(sees_broken, math.nan, weights @ v)
    return out, where(is_empty, -math.inf, largest + xp.log(total))[..., 0], weights

"""Attention by its definition, over all pairs, for float64. PyTorch differentiates it by itself."""

import math
import sys
from typing import Any

import numpy as np

from .. import _core
from .._arrays import is_tensor
from .call import Call
from .scores import apply_terms, from_table, pair_terms, table_terms, token_terms


def reference_attention(call: Call) -> tuple[Any, Any, Any]:
    """The output, the log of the denominator, and the weights."""
    q, k, v = call.q, call.k, call.v
    xp: Any = sys.modules["torch"] if is_tensor(q) else np
    where = xp.where

    def convert(array: Any) -> Any:
        return array if xp is np else xp.as_tensor(array, device=q.device)

    def detached(array: Any) -> Any:
        return array if xp is np else array.detach()

    call.read_scalars()
    queries, keys, batch, heads, _, _ = call.extent
    plan = call.plan()
    tokens = token_terms(call, plan)
    visible = convert(call.mask._native.to_dense(call.extent.native()))
    group = convert(np.arange(heads) // (heads // k.shape[1]))
    k, v = k[:, group], v[:, group]

    # Products would carry a NaN to pairs that are hidden, so it is taken out and put back where it is seen.
    nan_scores = ~xp.isfinite(q).all(-1)[..., None] | ~xp.isfinite(k).all(-1)[..., None, :]
    nan_values = ~xp.isfinite(v)
    q, k, v = (where(xp.isfinite(x), x, 0) for x in (q, k, v))
    terms = pair_terms(call, tokens, convert)
    pairs = [convert(index) for index in np.ogrid[:batch, :heads, :queries, :keys]]
    scores = apply_terms(xp, terms, q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[3]), *pairs)
    scores = where(visible, where(nan_scores, math.nan, scores), -math.inf)

    nothing = convert(np.full((batch, heads, queries, 1), -math.inf))
    parts = [scores, nothing if tokens.stable_log_z is None else convert(tokens.stable_log_z)[..., None]]
    if call.sinks is not None:
        parts.append(xp.zeros_like(nothing) + call.sinks.reshape(-1, 1, 1))
    logits = xp.concatenate(parts, -1)
    largest = xp.amax(detached(logits), -1)[..., None]
    is_empty = largest == -math.inf
    largest = where(is_empty, 0, largest)
    exponentials = xp.exp(logits - largest)
    total = where(is_empty, 1, exponentials.sum(-1)[..., None])
    weights = exponentials[..., :keys] / total
    if call.relative_gain is not None:
        terms |= table_terms("gain", call.relative_gain, convert)
        weights = weights * from_table(xp, terms, "gain", *pairs)
    if call.dropout:
        keeps = _core.dropout_keeps(plan, call.with_inputs([q, k, v, *[None] * 4]).native_terms())
        weights = weights * convert(keeps) / (1 - call.dropout)
    weights = where(visible, weights, 0)
    sees_nan = where(visible, 1.0, 0.0) @ where(nan_values, 1.0, 0.0) > 0
    out = where(sees_nan, math.nan, weights @ v)
    return out, where(is_empty, -math.inf, largest + xp.log(total))[..., 0], weights

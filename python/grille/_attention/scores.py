"""The terms of a pair's score, for the reference and the GPU route. `xp` is NumPy or PyTorch."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import Array, of_token
from .call import Call, four_axes, per_head

# Arrays by name, and only those that the call uses. Those named query_* and key_* are
# [batch, heads or 1, tokens], and must move when the tokens do. A number is repeated for each head: in an
# array, a new value needs no new graph.
PairTerms = dict[str, Any]


class TokenTerms(NamedTuple):
    """What the engine works out for each token."""

    query_positions: Array  # [batch, queries], int32; zeros unless a term needs them
    key_positions: Array  # [batch, keys], likewise
    stable_log_z: Array | None  # [batch, heads, queries]: the log of StableMask's sum


def token_terms(call: Call, plan: _core.Plan) -> TokenTerms:
    """Also checks the terms."""
    queries, keys, batch, heads, _, _ = call.extent
    # Only the shapes of the learned terms matter here. They may be large, on another device, or traced.
    blank = replace(call)
    blank.convert_learned(lambda _, term: np.broadcast_to(np.float32(0), tuple(term.shape)))
    per_head("sinks", blank.sinks, heads)
    blank.sinks = None  # each route adds them to the denominator itself, for their gradient
    query_positions, key_positions, log_z = _core.token_terms(plan, blank.native_terms())
    return TokenTerms(
        np.resize(query_positions, (batch, queries)),
        np.resize(key_positions, (batch, keys)),
        None if call.stablemask is None else log_z.reshape(batch, heads, queries),
    )


def pair_terms(call: Call, tokens: TokenTerms, convert: Callable[[Any], Any]) -> PairTerms:
    """`convert` makes a NumPy array one of q's kind. The scores come scaled by 1 / sqrt(dim)."""
    (batch, heads, queries, dim), keys = call.q.shape, call.k.shape[2]
    made: PairTerms = {}
    given: PairTerms = {}
    if call.scale is not None and not math.isclose(call.scale, dim**-0.5, rel_tol=1e-15):
        made["scale"] = [call.scale * math.sqrt(dim)] * heads
    if call.softcap is not None:
        made["softcap"] = [call.softcap] * heads
    if call.alibi is not None:
        made["alibi"] = per_head("alibi", call.alibi, heads)
    if any(term is not None for term in (call.alibi, call.relative_bias, call.relative_gain)):
        made["query_positions"] = tokens.query_positions[:, None]
        made["key_positions"] = tokens.key_positions[:, None]
    if call.relative_bias is not None:
        given |= table_terms("relative_bias", call.relative_bias, convert)
    if call.bias is not None:
        # A pair's place in the flat bias is a sum of two offsets, for any broadcast and any order of tokens.
        rows, planes, height, width = four_axes(call.bias).shape
        b, h, i = np.ogrid[:batch, :planes, :queries]
        made["query_bias"] = ((b * (rows > 1) * planes + h) * height + i * (height > 1)) * width
        made["key_bias"] = np.tile(np.arange(keys) * (width > 1), (batch, 1, 1))
        given["bias"] = call.bias.reshape(-1)
    return {name: convert(np.asarray(value)) for name, value in made.items()} | given


def table_terms(name: str, table: Any, convert: Callable[[Any], Any]) -> PairTerms:
    return {name: table, name + "_reach": convert(np.full(table.shape[0], table.shape[1] // 2, np.int32))}


def distance_of(terms: PairTerms, b: Any, h: Any, i: Any, j: Any) -> Any:
    return of_token(terms["key_positions"], b, h, j) - of_token(terms["query_positions"], b, h, i)


def from_table(xp: Any, terms: PairTerms, name: str, b: Any, h: Any, i: Any, j: Any) -> Any:
    reach = terms[name + "_reach"][h]
    return terms[name][h, xp.minimum(xp.maximum(distance_of(terms, b, h, i, j), -reach), reach) + reach]


def apply_terms(xp: Any, terms: PairTerms, score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
    """For one pair, as FlexAttention calls it, or for all at once, with indices that broadcast."""
    if "scale" in terms:
        score = score * terms["scale"][h]
    if "softcap" in terms:
        score = terms["softcap"][h] * xp.tanh(score / terms["softcap"][h])
    if "alibi" in terms:
        score = score - terms["alibi"][h] * xp.abs(distance_of(terms, b, h, i, j))
    if "relative_bias" in terms:
        score = score + from_table(xp, terms, "relative_bias", b, h, i, j)
    if "bias" in terms:
        place = of_token(terms["query_bias"], b, h, i) + of_token(terms["key_bias"], b, h, j)
        score = score + terms["bias"][place]
    return score

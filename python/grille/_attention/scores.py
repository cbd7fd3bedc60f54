"""The terms of a pair's score, for every route but the engine's kernel. `xp` is NumPy or PyTorch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import of_token
from .call import Learned, Options, Tokens, four_axes, per_head

# Arrays by name, and only those that the call uses. Those named query_* and key_* are
# [batch, heads or 1, tokens], and must move when the tokens do. A number is repeated for each head: in an
# array, a new value needs no new graph.
PairTerms = dict[str, Any]


def pair_terms(
    options: Options, learned: Learned, tokens: Tokens, q: Any, own: Callable[[Any], Any]
) -> PairTerms:
    """`own` makes a NumPy array one of q's kind. The scores come scaled by 1 / sqrt(dim)."""
    (batch, heads, queries, dim), keys = q.shape, tokens.key_positions.shape[1]
    made: PairTerms = {}
    given: PairTerms = {}
    if options.scale is not None and not math.isclose(options.scale, dim**-0.5, rel_tol=1e-15):
        made["scale"] = [options.scale * math.sqrt(dim)] * heads
    if options.softcap is not None:
        made["softcap"] = [options.softcap] * heads
    if options.alibi is not None:
        made["alibi"] = per_head("alibi", options.alibi, heads)
    if any(term is not None for term in (options.alibi, learned.relative_bias, learned.relative_gain)):
        made["query_positions"] = tokens.query_positions[:, None]
        made["key_positions"] = tokens.key_positions[:, None]
    if learned.relative_bias is not None:
        given |= table_terms("relative_bias", learned.relative_bias, own)
    if learned.bias is not None:
        # A pair's place in the flat bias is a sum of two offsets, for any broadcast and any order of tokens.
        rows, planes, height, width = four_axes(learned.bias).shape
        b, h, i = np.ogrid[:batch, :planes, :queries]
        made["query_bias"] = ((b * (rows > 1) * planes + h) * height + i * (height > 1)) * width
        made["key_bias"] = np.tile(np.arange(keys) * (width > 1), (batch, 1, 1))
        given["bias"] = learned.bias.reshape(-1)
    return {name: own(np.asarray(value)) for name, value in made.items()} | given


def table_terms(name: str, table: Any, own: Callable[[Any], Any]) -> PairTerms:
    return {name: table, name + "_reach": own(np.full(table.shape[0], table.shape[1] // 2, np.int32))}


def distance_of(terms: PairTerms, b: Any, h: Any, i: Any, j: Any) -> Any:
    return of_token(terms["key_positions"], b, h, j) - of_token(terms["query_positions"], b, h, i)


def from_table(xp: Any, terms: PairTerms, name: str, b: Any, h: Any, i: Any, j: Any) -> Any:
    reach = terms[name + "_reach"][h]
    return terms[name][h, xp.minimum(xp.maximum(distance_of(terms, b, h, i, j), -reach), reach) + reach]


def score_of(xp: Any, terms: PairTerms, score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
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

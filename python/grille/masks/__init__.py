"""The mask language. Each function says when the query at position i sees key j.

Lists may be arrays or tensors. `documents`, `padding`, `tree`, `paths`, `order` and `columns` also take one
list for each batch row. Wherever a mask is expected, its text, a Boolean array or a function will do.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import to_integers
from .._core import Error
from ._mask import Mask, as_mask, build, constant, document_lengths

__all__ = [
    "Mask",
    "band",
    "block_causal",
    "block_diffusion",
    "blocks",
    "causal",
    "chunks",
    "columns",
    "diagonal",
    "dilated",
    "documents",
    "from_cu_seqlens",
    "from_position_ids",
    "full",
    "global_tokens",
    "matrix",
    "neighborhood",
    "order",
    "padding",
    "parse",
    "paths",
    "per_head",
    "prefix",
    "tree",
    "window",
]


def parse(text: str) -> Mask:
    """The mask that `text` spells, such as "causal & window(256)"."""
    return Mask(text)


def full() -> Mask:
    """Always."""
    return constant("full")


def causal() -> Mask:
    """j <= i."""
    return constant("causal")


def diagonal() -> Mask:
    """j == i."""
    return build("diagonal")


def window(n: int) -> Mask:
    """i - n < j <= i: n keys, its own included."""
    return build("window", n)


def band(before: int, after: int) -> Mask:
    """i - before <= j <= i + after."""
    return build("band", before, after)


def dilated(step: int) -> Mask:
    """`step` divides i - j."""
    return build("dilated", step)


def prefix(n: int) -> Mask:
    """j < n."""
    return build("prefix", n)


def global_tokens(positions: Any) -> Mask:
    """i or j is listed."""
    return build("global_tokens", positions)


def chunks(n: int) -> Mask:
    """i and j lie in the same block of n."""
    return build("chunks", n)


def block_causal(n: int) -> Mask:
    """j's block of n is i's or an earlier one."""
    return build("block_causal", n)


def neighborhood(grid: Sequence[int], patch: Sequence[int]) -> Mask:
    """On a row-major [height, width] grid, j lies in the patch around i, shifted inward at the edges."""
    return build("neighborhood", grid, patch)


def documents(lengths: Any, inner: Any = "full") -> Mask:
    """Both lie in one document, and `inner` holds on positions counted from its start. It may be a list,
    with a mask or its text for each document."""
    if isinstance(inner, (list, tuple)) and inner and isinstance(inner[0], (Mask, str)):
        return build("documents_with", lengths, [as_mask(mask) for mask in inner])
    return build("documents", lengths, as_mask(inner))


def padding(keep: Any) -> Mask:
    """keep[j] is 1 or true."""
    return build("padding", keep)


def tree(parents: Any) -> Mask:
    """j is i or an ancestor of i. A root's parent is -1."""
    return build("tree", parents)


def paths(parents: Any, inner: Any = "causal") -> Mask:
    """j is i or an ancestor of i, and `inner` holds on their depths, which are also their positions."""
    return build("paths", parents, as_mask(inner))


def order(ranks: Any, strict: bool = False) -> Mask:
    """rank[j] <= rank[i], or < when strict."""
    return build("order", ranks, bool(strict))


def columns(begin: Any, end: Any) -> Mask:
    """begin[j] <= i < end[j]: each key names the queries that see it."""
    return build("columns", begin, end)


def blocks(n: int, inner: Any) -> Mask:
    """`inner` holds on the numbers of i's and j's blocks of n."""
    return build("blocks", n, as_mask(inner))


def block_diffusion(length: int, block: int) -> Mask:
    """Block diffusion's training mask, on `length` noised tokens and then their clean copies."""
    return build("block_diffusion", length, block)


def per_head(masks: Sequence[Any]) -> Mask:
    """The head's own mask holds."""
    return build("per_head", [as_mask(mask) for mask in masks])


def matrix(visible: Any) -> Mask:
    """A Boolean array, a .npy file or a FlexAttention-style function f(batch, head, i, j) says so.

    An array is [rows, keys] or [batch, heads, rows, keys], where batch, heads and rows may be 1.
    """
    return as_mask(Path(visible) if isinstance(visible, str) else visible)


def from_cu_seqlens(cu_seqlens: Any, inner: Any = "full") -> Mask:
    """`documents`, from FlashAttention's running totals: [0, 3, 8] is a document of 3 and one of 5."""
    totals = to_integers("cu_seqlens", cu_seqlens)
    if totals.ndim != 1 or len(totals) == 0 or totals[0] != 0 or (np.diff(totals) < 0).any():
        raise Error("from_cu_seqlens: expected one list that starts at 0 and never falls.")
    return documents(np.diff(totals), inner)


def from_position_ids(position_ids: Any, inner: Any = "full") -> Mask:
    """`documents`, from [length] or [batch, length] positions. One starts wherever they do not go up by 1."""
    positions = to_integers("position_ids", position_ids)
    if positions.ndim not in (1, 2):
        raise Error(f"from_position_ids: expected [length] or [batch, length], not {list(positions.shape)}.")
    positions = np.atleast_2d(positions)
    rows = document_lengths(np.diff(positions, prepend=positions[:, :1] - 1) != 1)
    return documents(rows if len(rows) > 1 else rows[0], inner)

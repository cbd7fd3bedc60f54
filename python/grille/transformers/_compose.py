"""Joins the model's mask or the user's with the padding, the packing and the cache of one pass."""

import warnings
from typing import Any

import numpy as np
import torch

from .. import masks
from .._arrays import Array, to_numpy
from .._core import Error
from ..masks._mask import Mask, document_lengths
from ._choice import Choice
from ._layout import Layout
from ._packing import Packing, restarts


def in_documents(mask: Mask, starts: Array) -> Mask:
    """A mask without data counts from the start of each."""
    if not starts.any():
        return mask
    lengths = document_lengths(starts)
    return masks.documents(lengths, mask) if mask.length is None else mask & masks.documents(lengths)


def branches_at(mask: Mask, starts: Array, heads: int) -> bool:
    """Whether it shows tokens the one before them, but at none of `starts`: as a tree does by its depths."""
    batch, keys = starts.shape
    try:
        visible = mask.to_dense(keys, batch=batch, heads=heads)
    except Exception:  # A function whose table covers one document. Any other fault will come up again.
        return False
    follows = visible.diagonal(-1, 2, 3).any(1)
    return bool(follows.any()) and not (follows & starts[:, 1:]).any()


def starts_by_position(layout: Layout, chosen: Mask | None, positions: Any, keys: int) -> Array:
    """[batch, keys]"""
    starts = np.zeros((len(layout.dropped), keys), bool)
    if chosen is not None and chosen._native.has_structure:
        return starts
    # transformers also cuts at every gap and repeat. That is part of the model's mask, and goes with it.
    if layout.starts is not None and (chosen is None or positions is None):
        starts |= layout.starts
    if positions is not None:
        keep = None if layout.keep is None else torch.from_numpy(layout.keep)
        starts[:, : positions.shape[1]] |= to_numpy(restarts(positions.cpu(), keep))
    return starts


def document_starts(layout: Layout, chosen: Mask | None, packing: Packing, q: Any, keys: int) -> Array:
    """[batch, keys]. Only the call that begins the sequences has documents."""
    _, heads, queries, _ = q.shape
    begins = layout.q_offset == 0 and not layout.has_dropped and queries <= keys
    found = starts_by_position(layout, chosen, packing.positions if begins else None, keys)
    starts = np.zeros_like(found)
    if chosen is not None and chosen.length is None and layout.keep is not None:
        # Left pads are a document of their own, so that the mask counts from the first real token.
        starts[:, 1:] = np.arange(1, keys) == layout.keep.argmax(1)[:, None]
    if packing.starts is not None and packing.starts.any():
        if not begins:
            raise Error("cu_seq_lens_q describes packed documents, which cannot follow tokens in a cache.")
        starts[:, :queries] |= to_numpy(packing.starts)
    found &= ~starts
    # A function does not say whether it has a structure of its own, so it is looked at.
    if (
        chosen is not None
        and chosen._compiled.functions
        and found.any()
        and branches_at(in_documents(chosen, starts), found, heads)
    ):
        return starts
    return starts | found


def check_cache(layout: Layout, mask: Mask, heads: int, queries: int) -> None:
    if layout.has_dropped:
        raise Error(
            "The model's sliding cache has dropped keys that your mask may show. "
            "Pass past_key_values=DynamicCache()."
        )
    native = mask._native
    if layout.q_offset > 0 and not native.is_exact_cut(
        layout.q_offset, native.length or layout.q_offset + queries, heads
    ):
        raise Error(
            "Under your mask a cached token sees a new one, so the cache is stale. Pass use_cache=False."
        )


def warn_of_paths(layout: Layout, mask: Mask, packing: Packing, q: Any, keys: int) -> None:
    """`paths` promises that each path behaves as it does alone, but two things are the model's affair."""
    depths = mask._native.positions(keys, 0)
    deepest, length = int(depths.argmax()), int(depths.max()) + 1
    shown = mask.to_dense(1, keys, batch=len(q), heads=q.shape[1], q_offset=deepest).reshape(
        len(q), -1, keys
    )[0]
    if (
        layout.structure.length is None
        and not layout.structure.to_dense(1, length)[0, depths[shown.any(0)]].all()
    ):
        warnings.warn(
            "Your mask shows tokens that a layer's own window hides. To keep that along each path, give the "
            'layer paths(parents, "window(n)") in a list of masks, or call share_prefixes.',
            stacklevel=2,
        )
    given, indices = packing.positions, np.arange(keys)
    if given is not None and np.array_equal(to_numpy(given[0]), indices) and (depths != indices).any():
        warnings.warn("The positions are the indices, not the depths. Pass position_ids.", stacklevel=2)


def compose(
    layout: Layout, choice: Choice, packing: Packing, q: Any, keys: int
) -> tuple[Mask, dict[str, Any]]:
    """The whole mask of a pass, and the options that place its queries."""
    if choice.is_made and not layout.is_translated:
        raise Error("use_mask: this model builds its mask in a way that cannot be taken apart to replace it.")
    if layout.along_paths is not None:
        return layout.along_paths(layout.structure if choice.mask is None else choice.mask), {}
    if choice.mask is not None and choice.mask._native.follows_paths and choice.mask.length == keys:
        warn_of_paths(layout, choice.mask, packing, q, keys)
    queries = q.shape[2]
    starts = document_starts(layout, choice.mask, packing, q, keys)
    mask = in_documents(layout.structure if choice.mask is None else choice.mask, starts)
    if not layout.is_translated:
        return mask, {"q_offset": 0} if starts.any() else {}
    if layout.keep is not None:
        mask = mask & masks.padding(layout.keep)
    if choice.mask is not None:
        check_cache(layout, mask, q.shape[1], queries)
        if layout.q_offset + queries < keys:  # a static cache's empty places
            mask = mask & masks.prefix(layout.q_offset + queries)
    placement: dict[str, Any] = {"q_offset": layout.q_offset}
    if choice.stablemask is not None and layout.has_dropped:
        placement["positions"] = mask.positions(keys) + layout.dropped[:, None]
    return mask, placement

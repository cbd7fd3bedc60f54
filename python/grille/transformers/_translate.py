"""Reads transformers' mask functions, which are nested closures, as masks of the language."""

import functools
import inspect
import operator
from typing import Any

import numpy as np
from transformers import masking_utils as known

from .. import masks
from .._arrays import Array, to_numpy
from .._core import Error
from ..masks._mask import Mask

# A closure is recognised by its code, so anything that transformers changes or adds is simply unknown.
KINDS = {
    known.causal_mask_function.__code__: "causal",
    known.bidirectional_mask_function.__code__: "full",
    known.and_masks().__code__: "and",
    known.sliding_window_overlay(1).__code__: "window",
    known.sliding_window_bidirectional_overlay(1).__code__: "band",
    known.chunked_overlay(1, None).__code__: "chunks",
    known.packed_sequence_mask_function(None).__code__: "packed",
}
if hasattr(known, "remap_positions_for_packed_sequence"):
    KINDS[known.remap_positions_for_packed_sequence(None, None).__code__] = "by positions"
FAR = 2**40  # a window has no limit ahead; that is the causal factor's job


def translate(function: Any, *, from_start: bool = False) -> tuple[Mask | None, Array | None]:
    """The factors that depend only on i - j, and each token's document number if the batch is packed.

    Both are None if a part of the function is not known. Chunks are known only `from_start`: where no pad
    and no dropped key comes before the first token.
    """
    factors, packing, waiting = [], None, [function]
    while waiting:
        part = waiting.pop()
        kind = KINDS.get(getattr(part, "__code__", None))
        if kind is None or kind == "chunks" and not from_start:
            return None, None
        held = inspect.getclosurevars(part).nonlocals
        if kind == "and":
            waiting += reversed(held["mask_functions"])
        elif kind == "by positions":
            # transformers ends a document wherever positions do not rise by 1, so i - j stays as it is.
            waiting.append(held["mask_function"])
            from_start = False
        elif kind == "causal":
            factors.append(masks.causal())
        elif kind == "window":
            if held["sliding_window"] < 1:
                raise Error(f"A layer of the model has a sliding window of {held['sliding_window']} keys.")
            factors.append(masks.band(held["sliding_window"] - 1, FAR))
        elif kind == "band":
            factors.append(masks.band(held["sliding_window"], held["sliding_window"]))
        elif kind == "chunks":
            factors.append(masks.chunks(held["chunk_size"]))
        elif kind == "packed":
            numbers = to_numpy(held["packed_sequence_mask"])
            if packing is not None or (np.diff(numbers) < 0).any():
                return None, None
            packing = numbers
    return functools.reduce(operator.and_, factors) if factors else masks.full(), packing

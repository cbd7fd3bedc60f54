"""Reads transformers' mask functions, which are nested closures, as masks of the language."""

import functools
import inspect
import operator
from dataclasses import dataclass, field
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
    known.packed_sequence_mask_function(None).__code__: "packed",
}
FAR = 2**40


@dataclass
class Translation:
    """Factors that depend only on i - j, and each token's document number if the batch is packed."""

    factors: list[Mask] = field(default_factory=list)
    packing: Array | None = None

    def structure(self) -> Mask:
        return functools.reduce(operator.and_, self.factors) if self.factors else masks.full()

    def add(self, function: Any) -> bool:
        """False if the function is not known."""
        kind = KINDS.get(getattr(function, "__code__", None))
        if kind is None:
            return False
        held = inspect.getclosurevars(function).nonlocals
        if kind == "and":
            return all(self.add(part) for part in held["mask_functions"])
        if kind == "causal":
            self.factors.append(masks.causal())
        elif kind == "window":
            if held["sliding_window"] < 1:
                raise Error(f"A layer of the model has a sliding window of {held['sliding_window']} keys.")
            self.factors.append(masks.band(held["sliding_window"] - 1, FAR))
        elif kind == "band":
            self.factors.append(masks.band(held["sliding_window"], held["sliding_window"]))
        elif kind == "packed":
            numbers = to_numpy(held["packed_sequence_mask"])
            if self.packing is not None or (np.diff(numbers) < 0).any():
                return False
            self.packing = numbers
        return True


def translate(function: Any) -> Translation | None:
    translation = Translation()
    return translation if translation.add(function) else None

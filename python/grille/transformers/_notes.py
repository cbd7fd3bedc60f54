"""Carries a mask of grille's through a model's own code, to the place where transformers builds its masks.

The model is given a padding mask of ones, and a note is kept under the address of its memory. So the note
reaches only that call, on any thread, and goes with the tensor however the call ends.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch


class Note(Protocol):
    def make_mask(self, request: dict[str, Any]) -> Any:
        """In place of the back end's function in AttentionMaskInterface."""


NOTES: dict[tuple[Any, int], Note] = {}


def carrier(note: Note, batch: int, keys: int, device: Any) -> torch.Tensor:
    ones = torch.ones(batch, keys, dtype=torch.bool, device=device)
    address = ones.device, ones.data_ptr()
    NOTES[address] = note
    weakref.finalize(ones, NOTES.pop, address, None)
    return ones


def note_on(mask: Any) -> Note | None:
    return NOTES.get((mask.device, mask.data_ptr())) if type(mask) is torch.Tensor else None


def reading_notes(make_mask: Callable[..., Any]) -> Callable[..., Any]:
    """The same mask function, but for a padding mask that carries a note."""

    @torch.compiler.disable
    def by_note(*arguments: Any, **request: Any) -> Any:
        note = note_on(request.get("attention_mask"))
        return make_mask(*arguments, **request) if note is None else note.make_mask(request)

    @functools.wraps(make_mask)
    def reader(*arguments: Any, **request: Any) -> Any:
        return (by_note if NOTES else make_mask)(*arguments, **request)

    reader.reads_notes = True  # type: ignore[attr-defined]
    return reader

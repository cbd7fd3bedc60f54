"""Carries a mask of grille's through a model's own code, to the place where transformers builds its masks.

The model is given a padding mask of ones, and a note is kept under the address of its memory. So the note
reaches only that call, on any thread, and goes with the tensor however the call ends.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch

from ._arguments import input_device


class Note(Protocol):
    def make_mask(self, request: dict[str, Any]) -> Any:
        """In place of the back end's function in AttentionMaskInterface."""


NOTES: dict[tuple[Any, int], Note] = {}
# The ids of the configs whose models have had a note. Looking for one breaks torch.compile's graph.
NOTED: set[int] = set()
# Whether there is a note now. If torch.compile read NOTES itself, it would compile again for each address.
has_notes = False


def set_note(address: tuple[Any, int], note: Note | None) -> None:
    global has_notes
    if note is None:
        NOTES.pop(address, None)
    else:
        NOTES[address] = note
    has_notes = bool(NOTES)


def carrier(note: Note, model: Any, shape: tuple[int, ...], given: torch.Tensor) -> torch.Tensor:
    """`given` is the call's input."""
    for config in (model.config, model.config.get_text_config()):
        if id(config) not in NOTED:
            NOTED.add(id(config))
            weakref.finalize(config, NOTED.discard, id(config))
    ones = torch.ones(shape, dtype=torch.bool, device=input_device(model, given))
    address = ones.device, ones.data_ptr()
    set_note(address, note)
    weakref.finalize(ones, set_note, address, None)
    return ones


def note_on(mask: Any) -> Note | None:
    return NOTES.get((mask.device, mask.data_ptr())) if type(mask) is torch.Tensor else None


def may_have_note(config: Any) -> bool:
    return (has_notes if torch.compiler.is_compiling() else bool(NOTES)) and id(config) in NOTED


def reading_notes(make_mask: Callable[..., Any]) -> Callable[..., Any]:
    """The same mask function, but for a padding mask that carries a note."""

    @torch.compiler.disable
    def by_note(*arguments: Any, **request: Any) -> Any:
        note = note_on(request.get("attention_mask"))
        return make_mask(*arguments, **request) if note is None else note.make_mask(request)

    @functools.wraps(make_mask)
    def reader(*arguments: Any, **request: Any) -> Any:
        return (by_note if may_have_note(request.get("config")) else make_mask)(*arguments, **request)

    reader.reads_notes = True  # type: ignore[attr-defined]
    return reader

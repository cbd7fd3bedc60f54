"""`model(ids, attention_mask=mask)`: what `use_mask` does, for one call."""

from dataclasses import dataclass, field
from typing import Any

import torch

from .._attention.pytorch import outside_graph
from .._core import Error
from ..masks._mask import Mask
from ._arguments import by_name, cache_of, has_hook
from ._choice import Choice, check_count, check_one_attention, choice_of, choose
from ._layout import LazyMask, lazy_mask
from ._notes import carrier, may_have_note, note_on


@dataclass
class ChosenForCall:
    choice: Choice
    owner: Any  # the model that was called
    made: list[LazyMask] = field(default_factory=list)

    def make_mask(self, request: dict[str, Any]) -> LazyMask:
        # The carrier hides nothing, and a mask that held it would keep this note for ever.
        self.made.append(lazy_mask(request | {"attention_mask": None, "allow_is_bidirectional_skip": False}))
        self.made[-1].choice = self.choice
        return self.made[-1]


def is_mask(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(isinstance(part, Mask) for part in value)
    return isinstance(value, Mask)


def take_mask(model: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not any(is_mask(value) for value in (*arguments, options.get("attention_mask"))):
        return None
    return outside_graph(replace_mask)(model, arguments, options)


def replace_mask(model: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    call = by_name(model, arguments, options)
    if call is None or not is_mask(call.get("attention_mask")):
        return None
    if model.config._attn_implementation != "grille":
        raise Error(
            f'attention_mask is a grille mask, which the back end "{model.config._attn_implementation}" '
            'cannot take. Call model.set_attn_implementation("grille").'
        )
    check_one_attention("attention_mask", model.config)
    tokens = call.get("inputs_embeds") if call.get("input_ids") is None else call["input_ids"]
    if not isinstance(tokens, torch.Tensor) or tokens.ndim < 2:
        raise Error("attention_mask is a grille mask, which needs input_ids or inputs_embeds in a batch.")
    cache = cache_of(call)
    keys = tokens.shape[1] + (0 if cache is None else int(cache.get_seq_length()))
    note = ChosenForCall(choose(call["attention_mask"], choice_of(model).stablemask), model)
    check_count("attention_mask", note.choice, model.config)
    return (), call | {"attention_mask": carrier(note, model, (len(tokens), keys), tokens)}


def check_mask_was_used(model: Any, _arguments: Any, options: dict[str, Any], _output: Any) -> None:
    if may_have_note(model.config):
        outside_graph(check_note)(model, options)


def check_note(model: Any, options: dict[str, Any]) -> None:
    note = note_on(options.get("attention_mask"))
    if isinstance(note, ChosenForCall) and note.owner is model and not any(x.composed for x in note.made):
        raise Error(
            f"attention_mask is a grille mask, but {type(model).__name__} never handed it to the back end: "
            "it builds its own mask, or runs its own attention."
        )


def accept_masks(model: Any) -> None:
    if not has_hook(model._forward_pre_hooks, take_mask):
        model.register_forward_pre_hook(take_mask, with_kwargs=True, prepend=True)
        model.register_forward_hook(check_mask_was_used, with_kwargs=True)

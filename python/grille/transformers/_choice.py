"""Puts a mask of the user's choice, or StableMask, on a transformers model."""

from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel

from .._attention.call import StableMask
from .._core import Error
from ..masks._mask import Mask, as_mask, as_masks
from ._support import calls_back_end, has_interface


@dataclass(frozen=True, eq=False)
class Choice:
    mask: Mask | None = None
    stablemask: StableMask | None = None
    later: tuple[Mask, ...] = ()  # the masks of the layers after the first; all of them then repeat

    @property
    def masks(self) -> list[Mask]:
        return [] if self.mask is None else [self.mask, *self.later]

    def turn_of(self, layer: Any) -> int:
        """Which of the masks an attention layer takes."""
        if not self.later:
            return 0
        if not isinstance(getattr(layer, "layer_idx", None), int):
            raise Error(
                f"A list of masks needs numbered layers, but {type(layer).__name__} has no layer_idx."
            )
        return int(layer.layer_idx % len(self.masks))

    def at(self, turn: int) -> "Choice":
        return Choice(self.masks[turn], self.stablemask) if self.later else self

    @property
    def is_made(self) -> bool:
        return self.mask is not None or self.stablemask is not None


NO_CHOICE = Choice()
CHOSEN_CONFIGS: set[type] = set()  # of the models that have been given a choice


def choice_of(module: Any) -> Choice:
    return getattr(module, "_grille_choice", NO_CHOICE)


def choose(mask: Any, stablemask: StableMask | None) -> Choice:
    """From no mask, one, or a list of them. A list of rows is one Boolean array."""
    if mask is None:
        return Choice(None, stablemask)
    is_rows = isinstance(mask, (list, tuple)) and any(
        isinstance(part, tuple) or getattr(part, "ndim", None) == 1 for part in mask
    )
    first, *later = [as_mask(mask)] if is_rows else as_masks(mask)
    return Choice(first, stablemask, tuple(later))


def check_one_attention(name: str, config: Any) -> None:
    if (
        config.is_encoder_decoder
        or getattr(config, "add_cross_attention", False)
        or "vision_config" in config.sub_configs
    ):
        raise Error(
            f"{name}: the model has several kinds of attention, so one mask cannot stand for all of them."
        )


def check_count(name: str, choice: Choice, config: Any) -> None:
    layers = getattr(config, "num_hidden_layers", len(choice.masks))
    if len(choice.masks) > layers:
        raise Error(f"{name}: there are {len(choice.masks)} masks for {layers} layers.")


def check_back_end(model: Any, _arguments: Any = None) -> None:
    if choice_of(model).is_made and model.config._attn_implementation != "grille":
        raise Error(
            "The model has a grille mask, which another back end would ignore. Clear it with use_mask(model)."
        )


def use_mask(model: Any, mask: Any = None, *, stablemask: StableMask | None = None) -> None:
    """Runs every attention layer of `model` under `mask` instead of its own, and with `stablemask`.

    A list of masks repeats over the layers. Padding and packing still apply, and the mask counts from the
    start of each sequence. Position ids do not cut a mask that has its own structure, such as a tree. This
    switches the model to the grille back end, and holds until the next call; `use_mask(model)` clears it. It
    is not saved with the model.
    """
    if stablemask is not None and not isinstance(stablemask, StableMask):
        raise TypeError("use_mask: stablemask must be a grille.StableMask.")
    choice = choose(mask, stablemask)
    if choice.is_made:
        config = model.config
        check_one_attention("use_mask", config)
        check_count("use_mask", choice, config)
        if not has_interface(model):
            raise Error(f"use_mask: {type(model).__name__} does not use transformers' attention interface.")
        model.set_attn_implementation("grille")
        if not calls_back_end(model):
            raise Error(
                'use_mask: the model cannot switch back ends. Load it with attn_implementation="grille".'
            )
        CHOSEN_CONFIGS.add(type(config))
    for module in model.modules():
        if isinstance(module, PreTrainedModel) and not hasattr(module, "_grille_choice"):
            module.register_forward_pre_hook(check_back_end)
        module._grille_choice = choice

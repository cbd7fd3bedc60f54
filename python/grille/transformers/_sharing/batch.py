"""Reads a call of the backbone as rows of tokens, or says why it must pass through."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..._arrays import Array, to_numpy
from .._arguments import cache_of
from .._choice import choice_of
from .._notes import note_on
from .callers import Callers

READ = {"input_ids", "attention_mask", "position_ids"}
HARMLESS = {"use_cache", "return_dict", "output_hidden_states", "output_router_logits", "kernel_options"}
HARMLESS |= {"labels", "shift_labels", "num_items_in_batch", "logits_to_keep"}  # the head's, handed down


class CannotShare(Exception):
    """The call runs untouched. The message is the reason, as `Savings.passed` lists it."""


@dataclass(frozen=True)
class Batch:
    """Each is [rows, columns]."""

    ids: Array
    positions: Array
    real: Array
    read: Array  # the pads whose outputs a loss or a classifier reads


def check_options(backbone: Any, call: dict[str, Any]) -> None:
    if cache_of(call) is not None or call.get("use_cache"):
        raise CannotShare("a cache")
    if not call.get("is_causal", True) or not getattr(backbone.config, "is_causal", True):
        raise CannotShare("is_causal=False")
    if call.get("output_attentions", getattr(backbone.config, "output_attentions", False)):
        raise CannotShare("output_attentions")
    for name, value in call.items():
        if name not in READ | HARMLESS | {"is_causal"} and value is not None and value is not False:
            raise CannotShare(name)
    if backbone.training and hasattr(backbone.get_input_embeddings(), "neftune_noise_alpha"):
        raise CannotShare("NEFTune")
    # PEFT hands its layers `adapter_names` and the like past the backbone, in hooks that last for one call.
    for layer in backbone.modules():
        for hook in layer._forward_pre_hooks.values():
            if isinstance(hook, functools.partial) and str(hook.func.__module__).startswith("peft."):
                raise CannotShare("an adapter that differs by row or by token")


def is_table(value: Any, shapes: Any = None) -> bool:
    is_plain = type(value) is torch.Tensor and value.ndim == 2 and value.numel() > 0 and not value.is_meta
    return is_plain and not value.requires_grad and (shapes is None or value.shape in shapes)


def real_tokens(mask: Any, shape: tuple[int, int]) -> Array:
    if mask is None:
        return np.ones(shape, bool)
    if not is_table(mask, [shape]) or note_on(mask) is not None:
        raise CannotShare("an attention mask that is not a padding mask")
    values = to_numpy(mask)
    if ((values != 0) & (values != 1)).any():
        raise CannotShare("an attention mask that is not a padding mask")
    return values.astype(bool)


def given_positions(positions: Any, real: Array, has_mask: bool) -> Array:
    """Packed documents are cut by rules that differ among back ends, so those are left to them."""
    if not is_table(positions, [real.shape, (1, real.shape[1])]) or positions.is_floating_point():
        raise CannotShare("position_ids that are not one whole number for each token")
    values = np.broadcast_to(to_numpy(positions).astype(np.int64), real.shape)
    rows, _ = np.nonzero(real)
    steps = np.diff(values[real])[np.diff(rows) == 0]
    if (steps < 1).any() or not has_mask and (steps > 1).any():
        raise CannotShare("position_ids of packed documents")
    return values


def default_positions(real: Array, of_pads: int | None) -> Array:
    """The columns, or with `of_pads` a count of the real tokens, which gives that position to every pad."""
    if of_pads is None:
        return np.broadcast_to(np.arange(real.shape[1]), real.shape)
    return np.where(real, real.cumsum(1) - 1, of_pads)


def outputs_read(ids: Array, call: dict[str, Any], callers: Callers) -> Array:
    read = np.full(ids.shape, callers.scores_spans)
    for labels in [*callers.labels, call.get("labels"), call.get("shift_labels")]:
        if is_table(labels, [ids.shape]):
            scored = to_numpy(labels) != -100
            read |= scored
            read[:, :-1] |= scored[:, 1:]
    if callers.model is not None and callers.model.get_output_embeddings() is None:
        # A classifier pools at the last id that is not its config's pad, whatever the mask says.
        pad = getattr(callers.model.config.get_text_config(), "pad_token_id", None)
        last = ((ids != pad) * np.arange(ids.shape[1])).argmax(1)
        read[np.arange(len(ids)), last] = True
    return read


def check_choice(backbone: Any, batch: Batch) -> None:
    """A mask from `use_mask` must mean the same along a path, and hide from a prefix what follows."""
    choice, length = choice_of(backbone), batch.real.shape[1]
    starts = np.diff(batch.real.astype(np.int8), prepend=0) > 0
    if choice.is_made and (batch.read.any() or starts.sum(1).max() > 1):
        raise CannotShare("use_mask, with pads that are scored or lie between tokens")
    for mask in choice.masks:
        if mask.length is not None or mask._compiled.functions or mask._native.batch is not None:
            raise CannotShare("use_mask, with a mask that has data of its own")
        if np.triu(mask.to_dense(length), 1).any():
            raise CannotShare("use_mask, with a mask under which a prefix sees what follows")


def batch_of(backbone: Any, call: dict[str, Any], callers: Callers, pad_position: int | None) -> Batch:
    if not is_table(call.get("input_ids")) or call["input_ids"].dtype not in (torch.int32, torch.int64):
        raise CannotShare("input_ids that are not a batch of tokens")
    ids = to_numpy(call["input_ids"]).astype(np.int64)
    mask, positions = call.get("attention_mask"), call.get("position_ids")
    real = real_tokens(mask, ids.shape)
    if positions is None:
        positions = default_positions(real, pad_position)
    else:
        positions = given_positions(positions, real, mask is not None)
    batch = Batch(ids, positions, real, outputs_read(ids, call, callers) & ~real)
    check_choice(backbone, batch)
    return batch

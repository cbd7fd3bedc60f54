"""Why a document may differ, in a batch, from itself alone."""

import numpy as np

from ..._arrays import to_numpy
from .batches import Batch, Document, Objective
from .record import Fault
from .setups import Inputs

CROSSING = Fault(
    "packing",
    "Nothing in this call keeps the documents apart.",
    "Pass position_ids that restart, with use_cache=False and no attention_mask; or a 4D mask that parts "
    'the documents; or load the model with attn_implementation="grille". If they still cross, do not pack.',
)
RUNNING_ON = Fault(
    "packing",
    "Positions run on from one document to the next.",
    "Pass position_ids that restart with each document.",
)
PADS_READ = Fault(
    "padding",
    "The pads are read: no attention_mask hides them, or the model ignores it.",
    "Pass an attention_mask with 0 at the pads, and pad a causal model on the right.",
)
PADS_COUNTED = Fault(
    "padding",
    "Positions or pooling count the pads.",
    "Pad on the right, or pass position_ids that count only the real tokens.",
)
OTHER_CALL = Fault(
    "batch",
    "Rows are mixed, or the batch's mask or positions are not those that the model has by itself.",
    "Compare the collator's attention_mask and position_ids with the model's defaults, and run grille.audit.",
)
GRADIENT = Fault(
    "batch",
    "The outputs agree, so a backward pass is wrong, or is not finite at the pads.",
    "Try another attention back end, and no row that sees nothing.",
)
MEAN = Fault(
    "labels",
    "The loss does not weigh each target equally, or counts more than the targets.",
    "Sum the losses of the targets, and divide by their number.",
)
CACHE = Fault(
    "packing",
    "With a cache, the default outside a trainer, transformers finds no documents in position_ids.",
    "Pass use_cache=False. If the documents still cross, pass a 4D mask that parts them.",
)
POOLING = Fault(
    "padding",
    "The pooling reads a pad, as when the model's pad token is not the collator's.",
    "Set model.config.pad_token_id to the tokenizer's.",
)
HIDDEN_TOKEN = Fault(
    "padding",
    "The attention_mask is 0 at a real token, as when it is made by comparing the ids with the pad token.",
    "Make the attention_mask from the examples' lengths.",
)
ADDITIVE = Fault(
    "packing",
    "A 4D mask of floats is added to the scores, so 0 and 1 hide nothing.",
    "Pass a Boolean mask, or floats with 0 where a key is visible and the least float where it is hidden.",
)
NOT_CAUSAL = Fault(
    "future",
    "The 4D mask replaces the causal one, and lets a token see its target.",
    "Hide the later tokens too, with tril.",
)
SEES_TARGET = Fault(
    "future",
    "The model is not causal under this call, so it sees its targets.",
    "Make it a decoder, as with is_decoder=True in an encoder's config, and run grille.audit.",
)


def fault_of_mask(call: Inputs, batch: Batch, document: Document, objective: Objective) -> Fault | None:
    """What can be read from the attention_mask itself."""
    if call.get("attention_mask") is None or isinstance(call["attention_mask"], dict):
        return None
    given, own = call["attention_mask"], slice(document.begin, document.end)
    mask = to_numpy(given[min(document.row, len(given) - 1)].double())
    if mask.shape == batch.ids.shape[1:]:
        return None if mask[own][:-1].all() else HIDDEN_TOKEN
    if mask.ndim != 3:
        return None
    if given.is_floating_point() and set(np.unique(mask)) == {0, 1}:
        return ADDITIVE
    visible = mask[0, own, own] > (-1e3 if given.is_floating_point() else 0)
    return NOT_CAUSAL if objective.kind == "next token" and np.triu(visible, 1).any() else None


def fault_of_crossing(call: Inputs, config: object) -> Fault:
    has_cache = call.get("use_cache", getattr(config, "use_cache", False))
    return CACHE if has_cache and "position_ids" in call and call.get("attention_mask") is None else CROSSING

"""What the models above the backbone were asked for.

Labels decide which pads must be computed, and the backbone is never given them. A hook on the whole model
would miss a direct call of its `forward`, and would leave them behind for the next call after an interrupt.
So they are read from the calling frames.
"""

import sys
import traceback
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import PreTrainedModel


@dataclass
class Callers:
    model: Any = None  # the nearest transformers model
    labels: list[torch.Tensor] = field(default_factory=list)
    logits_to_keep: Any = None
    scores_spans: bool = False  # that loss is a softmax over the whole row, pads and all


def callers_of(backbone: Any) -> Callers:
    found = Callers()
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if "forward" not in frame.f_code.co_name:
            continue
        names = frame.f_locals
        model = names.get("self")
        if not isinstance(model, PreTrainedModel) or model is backbone:
            continue
        if found.model is None:
            found.model, found.logits_to_keep = model, names.get("logits_to_keep")
        found.scores_spans |= names.get("start_positions") is not None
        given = [names.get("labels"), names.get("shift_labels")]
        found.labels += [each for each in given if isinstance(each, torch.Tensor)]
    return found

"""One pass of the backbone over a forest: its arguments, its masks, and its outputs as a padded batch."""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only
from transformers import AttentionMaskInterface

from ... import masks
from ..._core import Error
from ...masks._mask import Mask
from .._layout import Layout, lazy_mask_of
from .._notes import carrier, reading_notes
from .._translate import translate
from .callers import Callers
from .forest import Forest
from .spread import spread


def listen_to(back_end: str) -> None:
    """Each kind of layer asks the back end for its own mask, so there a tree can follow its window."""
    make_mask = AttentionMaskInterface._global_mapping[back_end]
    if not hasattr(make_mask, "reads_notes"):
        AttentionMaskInterface.register(back_end, reading_notes(make_mask))


class TreePass:
    def __init__(self, forest: Forest, callers: Callers) -> None:
        self.forest, self.callers = forest, callers
        self.slots = torch.from_numpy(forest.slots)
        self.has_masks = False

    def arguments(self, backbone: Any, call: dict[str, Any]) -> dict[str, Any]:
        listen_to(backbone.config._attn_implementation)
        given = call["input_ids"]
        return call | {
            "input_ids": torch.from_numpy(self.forest.ids).to(given),
            "position_ids": torch.from_numpy(self.forest.positions).to(given.device),
            "attention_mask": carrier(self, backbone, self.forest.ids.shape, given),
            "use_cache": False,
        }

    def along_paths(self, inner: Mask) -> Mask:
        mask = masks.paths(self.forest.parents, inner)
        return mask if self.forest.visible.all() else mask & masks.padding(self.forest.visible)

    def make_mask(self, request: dict[str, Any]) -> Any:
        trees, width = self.forest.ids.shape
        back_end, device = request["config"]._attn_implementation, request["device"]
        if (request["batch_size"], request["q_length"], request["kv_length"]) != (trees, width, width):
            raise Error("share_prefixes: the model adds tokens of its own to a row.")
        self.has_masks = True
        function, dtype = request["mask_function"], request["dtype"]

        def structure() -> Mask:
            try:
                found, _ = translate(function, from_start=True)
            except Error:
                if back_end == "grille":
                    raise
                return ~masks.full()  # Qwen2-MoE asks for a window of 0, which no layer reads
            if found is None:
                raise Error("share_prefixes: the model's mask has a part that grille does not know.")
            if found.to_dense(2)[0, 1]:
                raise Error("share_prefixes: the model is not causal, so a prefix sees what follows.")
            return found

        def visible() -> torch.Tensor:
            return torch.from_numpy(self.along_paths(structure()).to_dense(width, batch=trees)).to(device)

        def added() -> torch.Tensor:
            return torch.where(visible(), torch.zeros((), dtype=dtype, device=device), torch.finfo(dtype).min)

        def layout() -> Layout:
            return Layout(structure(), True, None, None, 0, np.zeros(trees, int), False, self.along_paths)

        if back_end == "grille":
            return lazy_mask_of(request, added, layout)
        if back_end == "flex_attention":
            return self.along_paths(structure()).to_flex(width, batch=trees, device=device)
        return visible() if back_end == "sdpa" else added()

    def padded(self, values: torch.Tensor) -> torch.Tensor | None:
        """None if it does not have an entry for each slot."""
        shape = self.forest.ids.shape
        if values.ndim == 4 and values.shape[1:3] == shape:  # several streams, as in Gemma 3n
            return torch.stack([spread(stream.flatten(0, 1), self.slots) for stream in values])
        if values.shape[:2] == shape:
            return spread(values.flatten(0, 1), self.slots)
        if values.shape[:1] == (self.forest.ids.size,):  # a router's logits
            return spread(values, self.slots).flatten(0, 1)
        return None

    def outputs(self, output: Any) -> Any:
        if not self.has_masks:
            raise Error("share_prefixes: the model builds its own attention mask, so it cannot take a tree.")

        def padded(values: torch.Tensor) -> torch.Tensor:
            if (result := self.padded(values)) is None:
                raise Error(
                    f"share_prefixes: the model returns a tensor of shape {list(values.shape)}, "
                    "which does not belong to single tokens."
                )
            return result

        if not isinstance(output, dict):
            return tree_map_only(torch.Tensor, padded, output)
        for name in list(output):  # in place: a ModelOutput may hold more than its constructor takes
            output[name] = tree_map_only(torch.Tensor, padded, output[name])
        return output

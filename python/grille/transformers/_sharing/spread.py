"""Copies what was computed for each slot of the trees to the tokens of the padded batch."""

from typing import Any

import numpy as np
import torch

HUGE = 2**22  # bytes from which NumPy asks for huge pages


def room_for(rows: int, like: torch.Tensor) -> torch.Tensor:
    """Logits take hundreds of megabytes. Faulting those in 4 KB at a time costs more than the copy."""
    size = rows * like.shape[1] * like.element_size()
    if like.device.type != "cpu" or size < HUGE:
        return like.new_empty(rows, like.shape[1])
    memory = torch.from_numpy(np.empty(size, np.uint8)).untyped_storage()
    return like.new_empty(0).set_(memory, 0, (rows, like.shape[1]))


class Spread(torch.autograd.Function):
    """[slots, width] to [rows, columns, width], with zeros where a token has no slot."""

    @staticmethod
    def forward(values: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
        flat = slots.flatten()
        result = torch.index_select(values, 0, flat.clamp(min=0), out=room_for(len(flat), values))
        # Not a view of `result`, which could not be changed in place.
        return result.index_fill_(0, (flat < 0).nonzero()[:, 0], 0).resize_(*slots.shape, values.shape[1])

    @staticmethod
    def setup_context(context: Any, inputs: tuple[torch.Tensor, torch.Tensor], output: Any) -> None:
        context.count = len(inputs[0])
        context.save_for_backward(inputs[1])

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        """The rows' gradients add up in 32 bits or more. Those of the pads go to a slot that is dropped."""
        wide = torch.promote_types(gradient.dtype, torch.float32)
        total = gradient.new_zeros(context.count + 1, gradient.shape[-1], dtype=wide)
        for slots, row in zip(context.saved_tensors[0] % len(total), gradient, strict=True):
            total.index_add_(0, slots, row.to(wide))
        return total[:-1].to(gradient.dtype), None


def spread(values: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    """[slots, ...] to [rows, columns, ...]"""
    result = Spread.apply(values.reshape(len(values), -1), slots.to(values.device))
    return result if values.ndim == 2 else result.reshape(*slots.shape, *values.shape[1:])

"""Runs a model for a test, precisely and without leaving a trace."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from .._choice import NO_CHOICE, choice_of

NARROW = (torch.bfloat16, torch.float16)


def widened(value: Any) -> Any:
    if isinstance(value, torch.nn.Parameter) and value.dtype in NARROW:
        wide = value.detach().float()
        wide.narrow_weight = value
        return wide
    if isinstance(value, torch.Tensor):
        return value.float() if value.dtype in NARROW else value
    return torch.float32 if isinstance(value, torch.dtype) and value in NARROW else value


class InFloat32(TorchFunctionMode):
    """Widens each 16-bit weight as it is used: the rounding of 16 bits would hide a small leak."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in ("__get__", "__set__", "size", "dim", "numel"):
            return function(*args, **kwargs)
        if name in ("__getitem__", "embedding"):  # only what is looked up
            return widened(function(*args, **kwargs))
        args, kwargs = tree_map(widened, (args, kwargs))
        return function(*args, **kwargs)


def keeping_weights_narrow() -> Any:
    """A backward pass under `InFloat32` widens each weight again, or it would hold all of them at once."""

    def keep(tensor: torch.Tensor) -> Any:
        weight = getattr(tensor if tensor._base is None else tensor._base, "narrow_weight", None)
        return (
            tensor.detach()
            if weight is None
            else (weight, tensor.shape, tensor.stride(), tensor.storage_offset())
        )

    def restore(kept: Any) -> Any:
        return kept[0].detach().float().as_strided(*kept[1:]) if isinstance(kept, tuple) else kept

    return torch.autograd.graph.saved_tensors_hooks(keep, restore)


@contextlib.contextmanager
def undisturbed(backbone: Any, device: Any) -> Iterator[None]:
    """Without dropout, autocast, compiling or `use_mask`. It restores modes and random numbers."""
    modes = {layer: layer.training for layer in backbone.modules()}
    choices = {layer: choice_of(layer) for layer in modes if choice_of(layer).is_made}
    devices = [] if device.type == "cpu" else [device]
    try:
        for layer in modes:
            layer.training = False
        for layer in choices:
            layer._grille_choice = NO_CHOICE
        with (
            torch.random.fork_rng(devices, device_type=device.type),
            torch.autocast(device.type, enabled=False),
            torch.compiler.set_stance("force_eager"),
            torch.inference_mode(False),
            torch.no_grad(),
        ):
            yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode
        for layer, choice in choices.items():
            layer._grille_choice = choice


@contextlib.contextmanager
def with_open_gates(backbone: Any) -> Iterator[None]:
    """A weight of zeros, as adapters start with, may hide a leak that training will open."""
    weights = [own for own in backbone.parameters() if own.is_floating_point() and not own.any()]
    kept = [weight.data for weight in weights]
    try:
        for weight in weights:
            weight.data = 0.02 * torch.randn_like(weight.data)
        yield
    finally:
        for weight, data in zip(weights, kept, strict=True):
            weight.data = data


@contextlib.contextmanager
def recording(backbone: Any) -> Iterator[list[tuple[Any, torch.Tensor]]]:
    """Each layer with its first output, in the order in which they finish."""
    seen = []

    def record(layer: Any, _arguments: Any, output: Any) -> None:
        first = output[0] if isinstance(output, (tuple, list)) and output else output
        if isinstance(first, torch.Tensor) and first.is_floating_point():
            seen.append((layer, first.clone()))

    with contextlib.ExitStack() as hooks:
        for layer in backbone.modules():
            hooks.enter_context(layer.register_forward_hook(record))
        yield seen


def product_error(device: Any) -> float:
    """Of an fp32 product, which TF32 and its kin make far larger."""
    square = torch.randn(
        64, 64, generator=torch.Generator().manual_seed(0), dtype=torch.float32, device="cpu"
    )
    exact = square.double() @ square.double()
    return float(((square.to(device) @ square.to(device)).cpu() - exact).norm() / exact.norm())

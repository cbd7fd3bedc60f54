"""Watches and guards the PyTorch modules that a model runs, whether or not it is one itself."""

import copy
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as hooks

from .._arrays import Array
from .blame import RefusalError, on_model


class Snapshot:
    """Remembers modules as they were found: their modes, attributes, configs, buffers and weights."""

    MOST_BYTES = 2**31  # of weights to copy

    def __init__(self) -> None:
        self._owners: dict[int, Any] = {}
        self._containers: list[tuple[Any, Any]] = []
        self._buffers: list[tuple[Any, Any]] = []
        self._weights: dict[int, tuple[Any, Any, int]] = {}
        self._modes: list[tuple[Any, bool]] = []
        self._bytes = 0

    def add(self, root: Any, _arguments: Any = None) -> None:
        if id(root) in self._owners:
            return
        for module in root.modules():
            # A lazy module's first call makes its weights, and that cannot be undone.
            if id(module) in self._owners or isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):
                continue
            config = getattr(module, "config", None)
            parts = [getattr(config, name, None) for name in getattr(config, "sub_configs", ())]
            for owner in (module, config, *parts):
                if hasattr(owner, "__dict__") and id(owner) not in self._owners:
                    self._owners[id(owner)] = owner
                    held = [value for value in vars(owner).values() if isinstance(value, (list, dict, set))]
                    self._containers += [(each, copy.copy(each)) for each in (vars(owner), *held)]
            self._modes.append((module, module.training))
            self._buffers += [(buffer, buffer.clone()) for buffer in module.buffers(recurse=False)]
            for weight in module.parameters(recurse=False):
                if id(weight) not in self._weights:
                    self._bytes += weight.nbytes
                    saved = weight.detach().clone() if self._bytes <= self.MOST_BYTES else None
                    self._weights[id(weight)] = (weight, saved, weight._version)

    @property
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight, _, _ in self._weights.values() if weight.device.type == "cpu")

    def restore_statistics(self) -> None:
        """Undoes what a pass in training mode wrote into the buffers."""
        for buffer, saved in self._buffers:
            write_back(buffer, saved)

    def restore(self) -> None:
        self.restore_statistics()
        if any(
            saved is None and weight._version != version for weight, saved, version in self._weights.values()
        ):
            # RWKV rescales its weights and notes that in an attribute, so both go back or neither does.
            warnings.warn(
                "audit: the model changed weights too large to copy, so only its modes are put back.",
                stacklevel=2,
            )
            for module, training in self._modes:
                module.training = training
            return
        for weight, saved, _ in self._weights.values():
            write_back(weight, saved)
        for container, contents in self._containers:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)


def write_back(tensor: Any, saved: Any) -> None:
    if saved is not None and not saved.is_meta and not torch.equal(tensor, saved):
        tensor.data.copy_(saved)


@contextmanager
def global_hooks(before: Any = None, after: Any = None) -> Iterator[None]:
    """Hooks every module that this thread calls."""
    thread = threading.get_ident()

    def own(hook: Any) -> Any:
        def call(*arguments: Any) -> None:
            if hook is not None and threading.get_ident() == thread:
                hook(*arguments)

        return call

    with hooks.register_module_forward_pre_hook(own(before)), hooks.register_module_forward_hook(own(after)):
        yield


def first_tensor(output: Any) -> Any:
    while isinstance(output, (tuple, list)) and output:
        output = output[0]
    return output if isinstance(output, torch.Tensor) and output.is_floating_point() else None


def state_at(state: Any, batch: int, length: int, row: int, position: int) -> Any:
    shape = tuple(state.shape)
    if shape[:2] == (batch, length) and (len(shape) <= 3 or length not in shape[2:]):
        return state[row, position]
    if len(shape) == 3 and shape[:2] == (1, length):  # shared by the rows, as positions are
        return state[0, position]
    if len(shape) == 3 and shape[:2] == (length, batch):
        return state[position, row]
    if len(shape) == 3 and (shape[0], shape[2]) == (batch, length) and shape[1] != length:  # a convolution's
        return state[row, :, position]
    if len(shape) == 2 and shape[0] in (batch * length, length):
        return state[(row * length + position) % shape[0]]
    return None


@contextmanager
def watching(
    batch: int, length: int, row: int, position: int, names: dict[Any, str]
) -> Iterator[list[tuple[str, Array]]]:
    """Collects each module's output at one place, in the order in which they finish."""
    seen: list[tuple[Any, Any]] = []
    layers: list[tuple[str, Array]] = []

    def record(module: Any, _arguments: Any, output: Any) -> None:
        state = first_tensor(output)
        state = None if state is None else state_at(state, batch, length, row, position)
        # RoPE's angles move with the position, and rightly change nothing.
        if "rotary" in type(module).__name__.lower():
            state = None
        seen.append((module, None if state is None else state.detach().float().flatten().cpu().clone()))

    with global_hooks(after=record):
        yield layers
    for outer, _ in reversed(seen):
        name_modules(outer, names)
    layers += [(names[module], state.numpy()) for module, state in seen if state is not None]


def name_modules(root: Any, names: dict[Any, str]) -> None:
    """A module keeps its first name, so that two runs call it alike."""
    if root not in names:
        for path, module in root.named_modules():
            kind = type(module).__name__
            names.setdefault(module, f"{path} ({kind})" if path else kind)


def leaves_of(value: Any) -> list[Any]:
    """The tensors that `value` has a gradient for."""
    leaves, visited, waiting = [], set(), [value.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in visited:
            visited.add(node)
            leaves += [node.variable] if hasattr(node, "variable") else []
            waiting += [following for following, _ in node.next_functions]
    return leaves


def gradient_is_finite(outputs: list[Any], sources: list[Any] | None) -> bool:
    """For `sources`, or else for all that has one. No `.grad` is touched."""
    total = sum(
        (part.float().nan_to_num(neginf=0.0) * torch.randn_like(part, dtype=torch.float32)).sum()
        for part in outputs
    )
    leaves = sources or leaves_of(total)
    if not leaves:
        raise RefusalError("no output requires one")
    return all(
        gradient is None or bool((gradient.to_dense() if gradient.is_sparse else gradient).isfinite().all())
        for gradient in on_model(torch.autograd.grad, total, leaves, allow_unused=True)
    )

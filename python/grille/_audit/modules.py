"""Watches and guards the PyTorch modules that a model runs, whether or not it is one itself."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as hooks

from .._arrays import Array


class Keeper:
    """Remembers modules as they were found: their modes, attributes, buffers and configs."""

    def __init__(self) -> None:
        self._attributes: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._buffers: list[tuple[Any, dict[str, Any], dict[str, Any]]] = []

    def keep(self, root: Any, _arguments: Any = None) -> None:
        if id(root) in self._attributes:
            return
        for module in root.modules():
            if id(module) in self._attributes:
                continue
            if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):
                continue  # its first call makes its weights, and that cannot be undone
            config = getattr(module, "config", None)
            parts = [getattr(config, name, None) for name in getattr(config, "sub_configs", ())]
            for owner in (module, config, *parts):
                if hasattr(owner, "__dict__"):
                    self._attributes.setdefault(id(owner), (owner, dict(vars(owner))))
            buffers = dict(module._buffers)
            copies = {name: value.clone() for name, value in buffers.items() if value is not None}
            self._buffers.append((module, buffers, copies))

    def restore_statistics(self) -> None:
        """Undoes what a pass in training mode wrote into the buffers."""
        for _, buffers, copies in self._buffers:
            for name, copy in copies.items():
                if not copy.is_meta and not torch.equal(buffers[name], copy):
                    buffers[name].data.copy_(copy)

    def restore(self) -> None:
        self.restore_statistics()
        for module, buffers, _ in self._buffers:
            module._buffers.clear()
            module._buffers.update(buffers)
        for owner, attributes in self._attributes.values():
            vars(owner).clear()
            vars(owner).update(attributes)


@contextmanager
def each_call(before: Any = None, after: Any = None) -> Iterator[None]:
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
    if shape[:2] == (batch, length) and length not in shape[2:]:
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

    with each_call(after=record):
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
        raise ValueError("no output requires one")
    return all(
        gradient is None or bool((gradient.to_dense() if gradient.is_sparse else gradient).isfinite().all())
        for gradient in torch.autograd.grad(total, leaves, allow_unused=True)
    )

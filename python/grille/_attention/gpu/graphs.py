"""Compiles a function once for each kind of call, whatever its lengths and batch size.

torch.compile keeps eight graphs for a function's code, and then runs it uncompiled, which for FlexAttention
means all pairs in memory. So each kind of call gets its own copy of the code, and the inputs are rid of all
else that a graph would be guarded on: strides, views, aliases, and the modes that they were made under.
"""

import itertools
import math
import types
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
from torch import Tensor


def canonical(x: Tensor) -> Tensor:
    """A new contiguous tensor that is no view. Call it outside inference mode."""
    if x.requires_grad and torch.is_grad_enabled():
        return x.clone(memory_format=torch.contiguous_format)
    if not x.is_contiguous() or x.storage_offset() != 0 or torch.is_grad_enabled():
        return x.detach().clone(memory_format=torch.contiguous_format)
    # Nothing is kept for a backward pass, so the memory can be shared. It may be a whole KV cache.
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    return torch.empty(0, dtype=x.dtype, device=x.device).set_(x.untyped_storage(), 0, x.shape, strides)


def mark_sizes(x: Tensor) -> Hashable:
    """Lets every size vary but the heads and a head's dim, and says what a graph still depends on."""
    fixed = () if x.ndim < 3 else (1, 3) if x.ndim == 4 and x.is_floating_point() else (1,)
    varying = [axis for axis, size in enumerate(x.shape) if size > 1 and axis not in fixed]
    torch._dynamo.maybe_mark_dynamic(x, varying)
    return x.dtype, x.requires_grad, *(None if axis in varying else size for axis, size in enumerate(x.shape))


def call_compiled(function: Callable[..., Any], *arguments: Any) -> Any:
    if not torch.compiler.is_compiling():
        warnings.warn(
            "attention: torch.compile is switched off, and without it FlexAttention holds every pair in "
            "memory. Check TORCH_COMPILE_DISABLE, TORCHDYNAMO_DISABLE and torch.compiler.set_stance.",
            stacklevel=2,
        )
    return function(*arguments)


class GraphCache:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._numbers = itertools.count()
        self._by_kind: dict[Hashable, Callable[..., Any]] = {}

    def run(self, constants: Hashable, tensors: Iterable[Tensor], *arguments: Any) -> Any:
        """`tensors` are all those in the arguments, each `canonical`; `constants` tells all else apart.

        The function's first result is a tensor.
        """
        kind = constants, torch.is_grad_enabled(), *map(mark_sizes, tensors)
        if kind in self._by_kind:
            try:
                return self._by_kind[kind](self._function, *arguments)
            except torch._dynamo.exc.FailOnRecompileLimitHit:
                warnings.warn(
                    "attention: one kind of call has used up torch.compile's recompile limit, and is being "
                    "compiled again. TORCH_LOGS=recompiles shows what keeps changing.",
                    stacklevel=2,
                )
        name = f"{self._function.__name__}_{next(self._numbers)}"
        copy = types.FunctionType(call_compiled.__code__.replace(co_name=name), globals())
        # With fullgraph, PyTorch raises where it would have run the function uncompiled.
        self._by_kind[kind] = torch.compile(copy, fullgraph=True, dynamic=False)
        # A graph whose backward pass reuses saved buffers refuses retain_graph=True.
        with torch._functorch.config.patch(donated_buffer=False):
            results = self._by_kind[kind](self._function, *arguments)
        # That leaves their list None, which the backward pass takes for a list that is not empty.
        operator = getattr(results[0].grad_fn, "_forward_cls", None)
        if operator is not None and hasattr(operator, "metadata"):
            operator.metadata.bw_donated_idxs = []
        return results

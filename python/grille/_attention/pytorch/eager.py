"""The engine's two passes on CPU tensors, which both the eager and the compiled operator run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ... import _core
from ..._arrays import Array, has_tangent, is_tracing
from ..._core import Error
from ..call import Learned, Options, engine_terms, sizes_of


def as_tensor(value: Any, like: torch.Tensor, dtype: Any = None) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, (list, tuple)) and any(isinstance(item, torch.Tensor) for item in value):
        return torch.stack([torch.as_tensor(item, device=like.device, dtype=dtype) for item in value])
    # An array is copied: nothing would notice a change to it before the backward pass.
    return torch.as_tensor(
        value.copy() if isinstance(value, np.ndarray) else value, device=like.device, dtype=dtype
    )


def with_seed(options: Options) -> Options:
    """The seed comes from PyTorch's generator, so manual_seed and activation checkpointing repeat it."""
    if options.dropout and options.seed is None:
        return options._replace(seed=torch.randint(2**62, (), device="cpu"))
    return options


def check_plain(tensors: Sequence[Any]) -> None:
    """Kernels read and write memory behind PyTorch's back, so nothing else may ride on the tensors."""
    functorch = torch._C._functorch
    for x in tensors:
        if x is None:
            continue
        if has_tangent(x):
            raise NotImplementedError("attention: only float64 has forward-mode derivatives.")
        # While a derivative is taken, every result is wrapped, even that of a tensor it does not follow.
        if functorch.is_legacy_batchedtensor(x) or functorch.is_functorch_wrapped_tensor(x.detach()):
            raise Error("attention: only float64 runs under vmap and torch.func's derivatives.")


def check_readable(tensors: Sequence[Any]) -> None:
    check_plain(tensors)
    if is_tracing():
        raise Error("attention: a tracer cannot record a backward pass by itself, nor forward mode.")


def floats(x: torch.Tensor) -> Array:
    """Without a copy if it is fp32 and its last axis is contiguous."""
    x = x.detach()
    if x.dtype != torch.float32 or (x.stride(3) != 1 and x.shape[3] > 1):
        x = x.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    array: Array = x.numpy(force=True)
    return array


def empty_like_heads(x: torch.Tensor, dim: int) -> torch.Tensor:
    """fp32, laid out as [batch, length, heads, dim] if x is, so that the caller's reshape is free."""
    batch, heads, length, _ = x.shape
    if x.stride(1) < x.stride(2):
        strides = (length * heads * dim, dim, heads * dim, 1)
        return x.new_empty_strided((batch, heads, length, dim), strides, dtype=torch.float32)
    return x.new_empty((batch, heads, length, dim), dtype=torch.float32)


def empty_outputs(q: torch.Tensor, v: torch.Tensor, wants_lse: bool) -> list[torch.Tensor]:
    """The output, the log-sum-exp (empty unless wanted), and what the backward pass needs."""
    rows = tuple(q.shape[:3])
    lse = q.new_empty(rows if wants_lse else (0,), dtype=torch.float32)
    return [empty_like_heads(q, v.shape[3]), lse, q.new_empty((*rows, 2), dtype=torch.float32)]


def empty_gradients(
    inputs: Sequence[torch.Tensor], learned: Learned, wanted: Sequence[bool]
) -> list[torch.Tensor]:
    """Those of q, k and v, then of the terms, empty where they are not wanted."""
    shapes = [term.shape if want else (0,) for term, want in zip(learned, wanted, strict=True)]
    return [empty_like_heads(x, x.shape[3]) for x in inputs] + [
        inputs[0].new_empty(shape, dtype=torch.float32) for shape in shapes
    ]


def forward(
    plan: _core.Plan, inputs: Sequence[torch.Tensor], options: Options, learned: Learned, wants_lse: bool
) -> list[torch.Tensor]:
    q, k, v = inputs
    outputs = empty_outputs(q, v, wants_lse)
    out, lse, saved = (x.numpy() for x in outputs)
    terms = engine_terms(options, learned, sizes_of(q, k))
    _core.forward(plan, terms, [floats(x) for x in inputs], out, saved, lse, None, torch.get_num_threads())
    return outputs


def backward(
    plan: _core.Plan,
    inputs: Sequence[torch.Tensor],
    options: Options,
    learned: Learned,
    kept: Sequence[torch.Tensor],
    given: Sequence[Any],
    wanted: Sequence[bool],
) -> list[torch.Tensor]:
    """`kept` is the output and what forward saved; `given` is d_out and d_lse, each of which may be None."""
    out, saved = kept
    d_out, d_lse = given
    gradients = empty_gradients(inputs, learned, wanted)
    arrays = [x.numpy() for x in gradients]
    _core.backward(
        plan,
        engine_terms(options, learned, sizes_of(inputs[0], inputs[1])),
        [floats(x) for x in inputs],
        floats(out),
        saved.detach().contiguous().numpy(),
        floats(torch.zeros_like(out) if d_out is None else d_out),
        None if d_lse is None else d_lse.detach().contiguous().numpy(),
        arrays[:3],
        arrays[3:],
        torch.get_num_threads(),
    )
    return gradients

"""The kernel's two passes on CPU tensors, and autograd's node for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ... import _core
from ..._arrays import Array, has_tangent, is_tracing
from ..._core import Error
from ..call import Call


def eager_route(call: Call) -> Any:
    check_readable(inputs := call.inputs)
    call.read_scalars()
    call.positions = as_tensor(call.positions, call.q)
    call.alibi = as_tensor(call.alibi, call.q, torch.float64)
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs):
        return Attention.apply(call, call.plan(), *inputs)
    return forward(call, call.plan(), saves=call.wants_lse)[:2]


class Attention(torch.autograd.Function):
    """For eager code, where a registered operator's dispatch would cost as much as a short sequence."""

    @staticmethod
    def forward(ctx: Any, call: Call, plan: _core.Plan, *inputs: Any) -> tuple[Any, Any]:
        out, lse, saved = forward(call, plan)
        # Only autograd may hold the inputs, or checkpointing could not free them.
        ctx.call, ctx.plan = call.with_inputs([None] * len(inputs)), plan
        # The positions and slopes are saved too, so that a change to them before the backward pass is caught.
        ctx.save_for_backward(*inputs, out, saved, call.positions, call.alibi)
        ctx.set_materialize_grads(False)
        return out, lse

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Any, ...]:
        check_backward(d_outputs)
        *inputs, out, saved, _, _ = ctx.saved_tensors
        needed = ctx.needs_input_grad[2:]
        gradients = backward(ctx.call.with_inputs(inputs), ctx.plan, out, saved, d_outputs, needed[3:])
        return None, None, *(x if need else None for x, need in zip(gradients, needed, strict=True))


def as_tensor(value: Any, like: torch.Tensor, dtype: Any = None) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, (list, tuple)) and any(isinstance(item, torch.Tensor) for item in value):
        return torch.stack([torch.as_tensor(item, device=like.device, dtype=dtype) for item in value])
    # An array is copied: nothing would notice a change to it before the backward pass.
    return torch.as_tensor(
        value.copy() if isinstance(value, np.ndarray) else value, device=like.device, dtype=dtype
    )


def check_untransformed(tensors: Sequence[Any]) -> None:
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
    check_untransformed(tensors)
    if is_tracing():
        raise Error("attention: a tracer cannot record a backward pass by itself, nor forward mode.")


def check_backward(d_outputs: Sequence[Any]) -> None:
    if torch.is_grad_enabled():
        raise Error("attention: create_graph=True asks for a second derivative, which only float64 has.")
    check_readable(d_outputs)


def as_float32(x: torch.Tensor) -> Array:
    """Without a copy if it is fp32 and its last axis is contiguous."""
    if x.dtype is not torch.float32 or (x.stride(3) != 1 and x.shape[3] > 1):
        x = x.detach().to(torch.float32, memory_format=torch.contiguous_format, copy=True)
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


def empty_gradients(inputs: Sequence[torch.Tensor], wanted: Sequence[bool]) -> list[torch.Tensor]:
    """Those of q, k and v, then of the learned terms, empty where they are not wanted."""
    shapes = [term.shape if want else (0,) for term, want in zip(inputs[3:], wanted, strict=True)]
    return [empty_like_heads(x, x.shape[3]) for x in inputs[:3]] + [
        inputs[0].new_empty(shape, dtype=torch.float32) for shape in shapes
    ]


def terms_of(call: Call) -> _core.Terms:
    terms = call.native_terms()
    terms.in_bf16 = call.q.dtype == torch.bfloat16 and _core.multiplies_bf16()
    return terms


def forward(call: Call, plan: _core.Plan, saves: bool = True) -> list[torch.Tensor]:
    """A few queries go to the decoding kernel, unless it `saves` what the backward pass needs."""
    outputs = empty_outputs(call.q, call.v, call.wants_lse)
    out, lse, saved = (x.numpy() for x in outputs)
    qkv = [as_float32(x) for x in (call.q, call.k, call.v)]
    _core.forward(
        plan, terms_of(call), qkv, out, saved if saves else None, lse, None, torch.get_num_threads()
    )
    return outputs


def backward(
    call: Call, plan: _core.Plan, out: Any, saved: Any, d_outputs: Sequence[Any], wanted: Sequence[bool]
) -> list[torch.Tensor]:
    """`d_outputs` is d_out and d_lse, each of which may be None. `wanted` is for the learned terms."""
    d_out, d_lse = d_outputs
    gradients = empty_gradients(call.inputs, wanted)
    arrays = [x.numpy() for x in gradients]
    _core.backward(
        plan,
        terms_of(call),
        [as_float32(x) for x in (call.q, call.k, call.v)],
        as_float32(out),
        saved.detach().contiguous().numpy(),
        as_float32(torch.zeros_like(out) if d_out is None else d_out),
        None if d_lse is None else d_lse.detach().contiguous().numpy(),
        arrays[:3],
        arrays[3:],
        torch.get_num_threads(),
    )
    return gradients

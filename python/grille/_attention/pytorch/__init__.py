"""Attention on PyTorch tensors."""

from typing import Any

import torch

from ..._arrays import is_forward_mode, is_tracing
from ..._core import Error
from ...masks._mask import Mask
from ..call import Learned, Options, settled, sizes_of
from ..gpu.settings import takes_gpu_route
from ..reference import plain_attention
from . import eager as kernel
from .eager import as_tensor, with_seed
from .graph import graph_route

TYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


class Attention(torch.autograd.Function):
    """For eager code, where a registered operator's dispatch would cost as much as a short sequence."""

    @staticmethod
    def forward(ctx: Any, plan: Any, options: Options, wants_lse: bool, *tensors: Any) -> tuple[Any, Any]:
        out, lse, saved = kernel.forward(plan, tensors[:3], options, Learned(*tensors[3:]), wants_lse)
        ctx.plan, ctx.options = plan, options
        # The positions and slopes are saved too, so that a change to them before the backward pass is caught.
        ctx.save_for_backward(*tensors, out, saved, options.positions, options.alibi)
        ctx.set_materialize_grads(False)
        return out, lse

    @staticmethod
    def backward(ctx: Any, *given: Any) -> tuple[Any, ...]:
        if torch.is_grad_enabled():
            raise Error("attention: create_graph=True asks for a second derivative, which only float64 has.")
        kernel.check_readable(given)
        tensors = ctx.saved_tensors
        needed = ctx.needs_input_grad[3:]
        gradients = kernel.backward(
            ctx.plan, tensors[:3], ctx.options, Learned(*tensors[3:7]), tensors[7:9], given, needed[3:]
        )
        return None, None, None, *(x if need else None for x, need in zip(gradients, needed, strict=True))


def as_term(name: str, value: Any, q: torch.Tensor) -> Any:
    if value is None:
        return None
    term = as_tensor(value, q)
    if term.dtype == torch.bool:
        raise Error(f"attention: {name} is Boolean. Pass it as the mask.")
    if term.device != q.device:
        raise Error(f"attention: {name} is on {term.device} but q is on {q.device}.")
    term = as_tensor(value, q, torch.float64 if q.dtype == torch.float64 else torch.float32)
    return term.expand(q.shape[1]) if name == "sinks" and term.ndim == 0 else term


def torch_attention(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    device = q.device.type
    if device not in ("cpu", "cuda") or k.device != q.device or v.device != q.device:
        raise Error(
            f"attention: q, k and v must share the CPU or one CUDA device, not {q.device}, "
            f"{k.device} and {v.device}."
        )
    if torch.is_autocast_enabled(device):
        q, k, v = (
            x if x.dtype == torch.float64 else x.to(torch.get_autocast_dtype(device)) for x in (q, k, v)
        )
    if q.dtype not in TYPES or k.dtype != q.dtype or v.dtype != q.dtype:
        raise Error(
            f"attention: q, k and v must have one floating-point type, not {q.dtype}, "
            f"{k.dtype} and {v.dtype}."
        )
    learned = Learned(
        as_term("bias", learned.bias, q),
        as_term("relative_bias", learned.relative_bias, q),
        as_term("relative_gain", learned.relative_gain, q),
        as_term("sinks", learned.sinks, q),
    )
    if q.dtype == torch.float64:
        route, options = plain_route, with_seed(options)
    elif takes_gpu_route(device):
        route = gpu_route
    elif is_tracing() and not is_forward_mode():  # an operator in a graph would drop the tangents
        route, options = graph_route, with_seed(options)
    else:
        route, options = eager_route, with_seed(options)
    out, lse = (route if route is graph_route else uncompiled(route))(
        q, k, v, mask, options, learned, wants_lse
    )
    return out.to(q.dtype), lse


def plain_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    if torch.jit.is_tracing():
        raise Error("attention: torch.jit.trace would fix the mask of float64 at this length. Use float32.")
    return plain_attention(q, k, v, mask, options, learned)[:2]


def gpu_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    from ..gpu import route  # it loads PyTorch's compiler, which takes seconds

    return route.gpu_route(q, k, v, mask, options, learned, wants_lse)


def eager_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    tensors = (q, k, v, *learned)
    kernel.check_readable(tensors)
    options = settled(options)
    if options.positions is not None or options.alibi is not None:
        options = options._replace(
            positions=as_tensor(options.positions, q), alibi=as_tensor(options.alibi, q, torch.float64)
        )
    plan = mask._compiled.plan(sizes_of(q, k), options.q_offset, options.q_index)
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors):
        out, lse = Attention.apply(plan, options, wants_lse, *tensors)
    else:
        out, lse, _ = kernel.forward(plan, (q, k, v), options, learned, wants_lse)
    return out, lse


def uncompiled(function: Any) -> Any:
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function

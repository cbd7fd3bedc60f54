"""Attention on PyTorch tensors: picks the route by their type, their device, and whether a tracer runs."""

from typing import Any

import torch

from ..._arrays import is_exporting, is_forward_mode, is_tracing
from ..._core import Error
from ..call import Call
from ..gpu.settings import takes_gpu_route
from ..reference import reference_attention
from .eager import as_tensor, check_untransformed, eager_route
from .graph import graph_route

TYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def torch_route(call: Call) -> tuple[Any, Any]:
    q, k, v = call.q, call.k, call.v
    device = q.device.type
    if device not in ("cpu", "cuda") or k.device != q.device or v.device != q.device:
        raise Error(
            f"attention: q, k and v must share the CPU or one CUDA device, not {q.device}, "
            f"{k.device} and {v.device}."
        )
    if torch.is_autocast_enabled(device):
        call.q, call.k, call.v = q, k, v = [
            x if x.dtype == torch.float64 else x.to(torch.get_autocast_dtype(device)) for x in (q, k, v)
        ]
    call.check_types(TYPES)
    call.convert_learned(lambda name, term: as_term(name, term, q))
    if q.dtype == torch.float64:
        route = float64_route
    elif takes_gpu_route(device):
        route = gpu_route
    else:  # an operator in a graph would drop forward mode's tangents
        route = graph_route if is_tracing() and not is_forward_mode() else eager_route
    if route is not gpu_route:  # which needs none if SDPA takes the call
        call.draw_seed()
    out, lse = (route if route is graph_route else outside_graph(route))(call)
    return out.to(q.dtype), lse


def as_term(name: str, value: Any, q: torch.Tensor) -> Any:
    term = as_tensor(value, q)
    if term.dtype == torch.bool:
        raise Error(f"attention: {name} is Boolean. Pass it as the mask.")
    if term.device != q.device:
        raise Error(f"attention: {name} is on {term.device} but q is on {q.device}.")
    term = as_tensor(value, q, torch.float64 if q.dtype == torch.float64 else torch.float32)
    return term.expand(q.shape[1]) if name == "sinks" and term.ndim == 0 else term


def float64_route(call: Call) -> tuple[Any, Any]:
    if torch.jit.is_tracing():
        raise Error("attention: torch.jit.trace would fix the mask of float64 at this length. Use float32.")
    return reference_attention(call)[:2]


def gpu_route(call: Call) -> tuple[Any, Any]:
    from ..gpu.route import gpu_attention  # it loads PyTorch's compiler, which takes seconds

    if is_tracing() and not is_exporting():
        raise Error(
            "attention: of the tracers, only torch.compile and torch.export can follow the GPU route."
        )
    check_untransformed(call.inputs)
    return gpu_attention(call)


def outside_graph(function: Any) -> Any:
    """torch.compile breaks its graph at the result, and runs it as plain Python."""
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function

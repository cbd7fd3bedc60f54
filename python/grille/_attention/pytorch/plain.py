"""The usual call: fp32 CPU tensors, a mask and no other term. The general route's checks and conversions
would cost it as much as a short sequence does.
"""

import functools
from typing import Any

import torch

from ... import _core
from ..._arrays import is_forward_mode
from ...masks._extent import Extent
from ...masks._mask import Mask, as_mask
from ..gpu.settings import takes_gpu_route
from .eager import as_float32, check_backward, empty_like_heads


def plain_route(q: Any, k: Any, v: Any, mask: Any, scale: Any) -> torch.Tensor | None:
    """None if the call is of another kind, or wrong."""
    for x in (q, k, v):
        if type(x) is not torch.Tensor or x.dtype is not torch.float32 or not x.is_cpu or x.ndim != 4:
            return None
    (batch, heads, queries, dim), keys, values = q.shape, k.shape, v.shape
    if (
        not (batch == keys[0] == values[0] and dim == keys[3] == values[3] > 0 and keys[2] == values[2])
        or not (keys[1] == values[1] > 0 and heads % keys[1] == 0)
        or not isinstance(mask, (Mask, str))
        or not (scale is None or isinstance(scale, float))
        or torch.is_autocast_enabled("cpu")
        or torch._C._functorch.peek_interpreter_stack() is not None
        or is_forward_mode()
        or takes_gpu_route("cpu")
    ):
        return None
    plan = as_mask(mask)._compiled.plan(Extent(queries, keys[2], batch, heads))
    if torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad):
        out: torch.Tensor = PlainAttention.apply(plan, only_scale(scale), q, k, v)
        return out
    return forward(plan, only_scale(scale), (q, k, v), None)


@functools.lru_cache(maxsize=16)
def only_scale(scale: float | None) -> _core.Terms:
    return _core.Terms(scale, None, [], None, None, [], None, [], None, 0.0, 0, None)


def forward(plan: _core.Plan, terms: _core.Terms, inputs: Any, saved: Any) -> torch.Tensor:
    out = empty_like_heads(inputs[0], inputs[0].shape[3])
    _core.forward(
        plan, terms, [*map(as_float32, inputs)], out.numpy(), saved, None, None, torch.get_num_threads()
    )
    return out


class PlainAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _core.Plan, terms: _core.Terms, *inputs: Any) -> torch.Tensor:
        saved = inputs[0].new_empty((*inputs[0].shape[:3], 2))
        out = forward(plan, terms, inputs, saved.numpy())
        ctx.plan, ctx.terms = plan, terms
        ctx.save_for_backward(*inputs, out, saved)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Any, ...]:
        check_backward(d_outputs)
        tensors = ctx.saved_tensors
        *inputs, out, saved, d_out = map(as_float32, (*tensors, *d_outputs))
        gradients = [empty_like_heads(x, x.shape[3]) for x in tensors[:3]]
        arrays, threads = [x.numpy() for x in gradients], torch.get_num_threads()
        _core.backward(ctx.plan, ctx.terms, inputs, out, saved, d_out, None, arrays, [None] * 4, threads)
        return None, None, *gradients

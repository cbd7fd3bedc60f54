"""The operator that torch.compile and the other tracers see.

A graph carries only tensors and constants. A mask that is made inside it is written as text, with tensors for
its data. One from outside enters torch.compile as a handle, so a new mask needs no recompilation; other
graphs may outlive the mask, and hold its text.
"""

import ast
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..._arrays import is_exporting, is_forward_mode
from ..._core import Error
from ...masks import _handles
from ...masks._mask import Mask, build
from ..call import Call, StableMask
from . import eager


@torch.compiler.assume_constant_result
def serialize_constant(mask: Mask) -> str:
    if mask._compiled.functions:
        raise Error("attention: a graph cannot hold a function. Pass masks.matrix(mask.to_dense(length)).")
    return repr({"build": "parse", "from": [mask._native.to_full_text()]})


def serialize(value: Any, operands: list[Tensor]) -> str:
    """A Python literal for a mask's recipe, in which {"mask": n} and {"data": n} stand for operands[n]."""
    if isinstance(value, Mask) and value._handle is not None:
        if is_exporting() or not torch.compiler.is_dynamo_compiling():
            return str(serialize_constant(value))
        operands.append(torch.as_tensor(value._handle))
        return f'{{"mask": {len(operands) - 1}}}'
    if isinstance(value, Mask):
        name, arguments = value._recipe
        return f'{{"build": "{name}", "from": {serialize(arguments, operands)}}}'
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([serialize(item, operands) for item in value]) + "]"
    if isinstance(value, (str, bool)):
        return repr(value)
    if callable(value):
        raise Error(
            "attention: make a mask from a function outside torch.compile, with masks.matrix(function)."
        )
    operands.append(torch.as_tensor(value).detach())  # a number too: it may be a dynamic size
    return f'{{"data": {len(operands) - 1}}}'


def deserialize(value: Any, operands: Sequence[Tensor]) -> Any:
    if isinstance(value, list):
        return [deserialize(item, operands) for item in value]
    if not isinstance(value, dict):
        return value
    if "data" in value:
        return operands[value["data"]]
    if "build" in value:
        return build(value["build"], *deserialize(value["from"], operands))
    mask = Mask.__new__(Mask)
    mask._made = _handles.held(operands[value["mask"]])
    return mask


@functools.lru_cache(maxsize=64)
def constant_mask(recipe: str) -> Any:
    return deserialize(ast.literal_eval(recipe), [])


def call_of(arguments: Sequence[Any], mask: Any = None, q_offset: Any = None, q_index: Any = None) -> Call:
    """From those that SHARED lists. The backward pass has the plan, and so needs none of the others."""
    # Here a tangent can no longer be seen, and PyTorch would take the output's to be zero.
    if is_forward_mode():
        raise NotImplementedError("attention: a recorded graph cannot run under forward-mode derivatives.")
    positions, alibi, gamma, seed, scale, softcap, horizon, dropout = arguments[7:15]
    stablemask = None if horizon is None else StableMask(horizon, gamma)
    options = mask, scale, q_offset, q_index, positions, softcap, alibi, stablemask, dropout, seed
    call = Call(*tuple(arguments[:7]) + options)
    call.read_scalars()
    return call


# Exported graphs are saved with these names, in this order.
SHARED = (
    "Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? relative_bias, Tensor? relative_gain, "
    "Tensor? sinks, "
    "Tensor? positions, Tensor? alibi, Tensor? gamma, Tensor? seed, "
    "Tensor? scale, Tensor? softcap, Tensor? horizon, float dropout"
)


@torch.library.custom_op(
    "grille::attention",
    mutates_args=(),
    schema=f"({SHARED}, str recipe, Tensor[] operands, Tensor? q_offset, Tensor? q_index, "
    "bool wants_lse) -> (Tensor, Tensor, Tensor, Tensor)",
)
def attention_op(*arguments: Any) -> tuple[Any, ...]:
    recipe, operands, q_offset, q_index, wants_lse = arguments[15:]
    is_constant = not operands and "matrix" not in recipe
    mask = constant_mask(recipe) if is_constant else deserialize(ast.literal_eval(recipe), operands)
    call = call_of(arguments, mask, q_offset, q_index)
    call.wants_lse, plan = wants_lse, call.plan()
    return *eager.forward(call, plan), torch.from_numpy(_handles.hold(plan))


@attention_op.register_fake
def _(*arguments: Any) -> tuple[Any, ...]:
    q, _, v = arguments[:3]
    return *eager.empty_outputs(q, v, arguments[-1]), q.new_empty((1,), dtype=torch.int64)


@torch.library.custom_op(
    "grille::attention_backward",
    mutates_args=(),
    schema=f"({SHARED}, Tensor plan, Tensor out, Tensor saved, Tensor? d_out, Tensor? d_lse, "
    "bool[] wanted) -> Tensor[]",
)
def backward_op(*arguments: Any) -> list[Tensor]:
    plan, out, saved, d_out, d_lse, wanted = arguments[15:]
    return eager.backward(call_of(arguments), _handles.held(plan), out, saved, (d_out, d_lse), wanted)


@backward_op.register_fake
def _(*arguments: Any) -> list[Tensor]:
    return eager.empty_gradients(arguments[:7], arguments[-1])


def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
    out, _, saved, plan = output
    ctx.save_for_backward(*inputs[:14], plan, out, saved)
    ctx.dropout, ctx.operands = inputs[14], len(inputs[16])
    ctx.mark_non_differentiable(saved, plan)


def backward(ctx: Any, d_out: Any, d_lse: Any, *_: Any) -> tuple[Any, ...]:
    tensors = ctx.saved_tensors
    needed = ctx.needs_input_grad[:7]
    gradients = backward_op(*tensors[:14], ctx.dropout, *tensors[14:], d_out, d_lse, list(needed[3:]))
    cast = [
        x.to(like.dtype) if need else None for x, like, need in zip(gradients, tensors, needed, strict=False)
    ]
    return *cast, *[None] * 9, [None] * ctx.operands, None, None, None


attention_op.register_autograd(backward, setup_context=setup_context)


def graph_route(call: Call) -> Any:
    def tensor(value: Any, dtype: Any = None) -> Any:
        return eager.as_tensor(value, call.q, dtype)

    operands: list[Tensor] = []
    recipe, stablemask = serialize(call.mask, operands), call.stablemask
    return attention_op(
        *call.inputs,
        tensor(call.positions),
        tensor(call.alibi, torch.float64),
        None if stablemask is None else tensor(stablemask.gamma, torch.float64),
        tensor(call.seed),
        tensor(call.scale, torch.float64),
        tensor(call.softcap, torch.float64),
        None if stablemask is None else tensor(stablemask.horizon),
        call.dropout,
        recipe,
        operands,
        tensor(call.q_offset),
        tensor(call.q_index),
        call.wants_lse,
    )[:2]

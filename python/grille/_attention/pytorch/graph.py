"""The operator that torch.compile and the other tracers see.

A graph carries only tensors and constants. A mask that is made inside it is spelled as text, with tensors for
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
from ...masks._mask import Compiled, Mask, build
from ..call import Learned, Options, settled, sizes_of
from . import eager as kernel


@torch.compiler.assume_constant_result
def spell_whole(mask: Mask) -> str:
    if mask._compiled.functions:
        raise Error("attention: a graph cannot hold a function. Pass masks.matrix(mask.to_dense(length)).")
    return repr({"build": "parse", "from": [mask._compiled.native.to_full_text()]})


def spell(value: Any, operands: list[Tensor]) -> str:
    """A Python literal for a mask's recipe, in which {"mask": n} and {"data": n} stand for operands[n]."""
    if isinstance(value, Mask) and value._handle is not None:
        if is_exporting() or not torch.compiler.is_dynamo_compiling():
            return str(spell_whole(value))
        operands.append(torch.as_tensor(value._handle))
        return f'{{"mask": {len(operands) - 1}}}'
    if isinstance(value, Mask):
        name, arguments = value._recipe
        return f'{{"build": "{name}", "from": {spell(arguments, operands)}}}'
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join([spell(item, operands) for item in value]) + "]"
    if isinstance(value, (str, bool)):
        return repr(value)
    if callable(value):
        raise Error(
            "attention: make a mask from a function outside torch.compile, with masks.matrix(function)."
        )
    operands.append(torch.as_tensor(value).detach())  # a number too: it may be a dynamic size
    return f'{{"data": {len(operands) - 1}}}'


def read(value: Any, operands: Sequence[Tensor]) -> Any:
    if isinstance(value, list):
        return [read(item, operands) for item in value]
    if not isinstance(value, dict):
        return value
    if "data" in value:
        return operands[value["data"]]
    if "build" in value:
        return build(value["build"], *read(value["from"], operands))
    mask = Mask.__new__(Mask)
    mask._made = _handles.held(operands[value["mask"]])
    return mask


@functools.lru_cache(maxsize=64)
def constant_mask(recipe: str) -> Compiled:
    compiled: Compiled = read(ast.literal_eval(recipe), [])._compiled
    return compiled


def unpack(arguments: Sequence[Any]) -> tuple[Options, Learned]:
    """From those that SHARED lists."""
    # Here a tangent can no longer be seen, and PyTorch would take the output's to be zero.
    if is_forward_mode():
        raise NotImplementedError("attention: a recorded graph cannot run under forward-mode derivatives.")
    positions, alibi, gamma, seed, scale, softcap, horizon, dropout = arguments[7:15]
    options = Options(scale, None, None, positions, softcap, alibi, horizon, gamma, dropout, seed)
    return settled(options), Learned(*arguments[3:7])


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
    mask = constant_mask(recipe) if is_constant else read(ast.literal_eval(recipe), operands)._compiled
    plan = mask.plan(sizes_of(*arguments[:2]), None if q_offset is None else int(q_offset), q_index)
    outputs = kernel.forward(plan, arguments[:3], *unpack(arguments), wants_lse)
    return *outputs, torch.from_numpy(_handles.hold(plan))


@attention_op.register_fake
def _(*arguments: Any) -> tuple[Any, ...]:
    q, _, v = arguments[:3]
    return *kernel.empty_outputs(q, v, arguments[-1]), q.new_empty((1,), dtype=torch.int64)


@torch.library.custom_op(
    "grille::attention_backward",
    mutates_args=(),
    schema=f"({SHARED}, Tensor plan, Tensor out, Tensor saved, Tensor? d_out, Tensor? d_lse, "
    "bool[] wanted) -> Tensor[]",
)
def backward_op(*arguments: Any) -> list[Tensor]:
    plan, out, saved, d_out, d_lse, wanted = arguments[15:]
    options, learned = unpack(arguments)
    return kernel.backward(
        _handles.held(plan), arguments[:3], options, learned, (out, saved), (d_out, d_lse), wanted
    )


@backward_op.register_fake
def _(*arguments: Any) -> list[Tensor]:
    return kernel.empty_gradients(arguments[:3], Learned(*arguments[3:7]), arguments[-1])


def keep_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
    out, _, saved, plan = output
    ctx.save_for_backward(*inputs[:14], plan, out, saved)
    ctx.dropout, ctx.operands = inputs[14], len(inputs[16])
    ctx.mark_non_differentiable(saved, plan)


def differentiate(ctx: Any, d_out: Any, d_lse: Any, *_: Any) -> tuple[Any, ...]:
    tensors = ctx.saved_tensors
    needed = ctx.needs_input_grad[:7]
    gradients = backward_op(*tensors[:14], ctx.dropout, *tensors[14:], d_out, d_lse, list(needed[3:]))
    own = [
        x.to(like.dtype) if need else None for x, like, need in zip(gradients, tensors, needed, strict=False)
    ]
    return *own, *[None] * 9, [None] * ctx.operands, None, None, None


attention_op.register_autograd(differentiate, setup_context=keep_for_backward)


def graph_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    def tensor(value: Any, dtype: Any = None) -> Any:
        return kernel.as_tensor(value, q, dtype)

    operands: list[Tensor] = []
    recipe = spell(mask, operands)
    out, lse, _, _ = attention_op(
        q,
        k,
        v,
        *learned,
        tensor(options.positions),
        tensor(options.alibi, torch.float64),
        tensor(options.gamma, torch.float64),
        tensor(options.seed),
        tensor(options.scale, torch.float64),
        tensor(options.softcap, torch.float64),
        tensor(options.horizon),
        options.dropout,
        recipe,
        operands,
        tensor(options.q_offset),
        tensor(options.q_index),
        wants_lse,
    )
    return out, lse

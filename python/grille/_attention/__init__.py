"""`attention`: makes a `Call` of its arguments, checks it, and sends it to the route for its arrays."""

import functools
from typing import Any

from .._arrays import is_tensor, is_tracing, to_numpy
from .call import Call, StableMask
from .numpy_route import numpy_route


def attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any = "full",
    *,
    scale: float | None = None,
    q_offset: int | None = None,
    q_index: Any = None,
    positions: Any = None,
    softcap: float | None = None,
    alibi: Any = None,
    relative_bias: Any = None,
    bias: Any = None,
    sinks: Any = None,
    stablemask: StableMask | None = None,
    relative_gain: Any = None,
    dropout: float = 0.0,
    seed: int | None = None,
    return_lse: bool = False,
) -> Any:
    """Fused, sparse attention over the pairs that `mask` shows. With p a token's position and h the head:

        s = softcap(scale q.k) - alibi[h] |p_i - p_j| + relative_bias[h, p_j - p_i] + bias[b, h, i, j]
        w = exp(s) / (sum over visible keys of exp(s) + exp(sinks[h]) + StableMask's sum)
        o = sum over visible keys of dropout(w relative_gain[h, p_j - p_i]) v

    Args:
        q: a NumPy array or a PyTorch tensor, [batch, heads, length, dim].
        k: likewise. It may have fewer heads.
        v: as k, but it may have another dim.
        mask: a `Mask`, its text, a Boolean array in which true means visible, or a function f(b, h, i, j).
        scale: 1 / sqrt(dim) by default.
        q_offset: the index among the keys of query row 0. By default the last query sits at the last key.
        q_index: in its place, that of each row, [batch, queries].
        positions: p for each key, [batch, keys]. By default it is the index, or under `documents` and
            `padding` the number of kept tokens before it in its document.
        softcap: c in c tanh(x / c).
        alibi: one slope, or one for each head.
        sinks: one logit, or one for each head.
        stablemask: adds StableMask's sum to the denominator.
        relative_bias: [heads, 2R + 1], indexed by the distance clamped to R.
        relative_gain: likewise.
        bias: broadcasts to [batch, heads, queries, keys].
        dropout: the share of the weights to drop.
        seed: decides which. Tensors draw one from PyTorch's generator.
        return_lse: also return the log of the denominator, [batch, heads, queries].

    q, k, v, bias, sinks and both tables have gradients. A row that sees nothing gives zeros.
    """
    inputs = q, k, v, bias, relative_bias, relative_gain, sinks
    if (
        q_offset is q_index is positions is softcap is alibi is seed is None
        and stablemask is None
        and bias is relative_bias is relative_gain is sinks is None
        and isinstance(dropout, float)
        and not (dropout or return_lse or is_tracing())
        and is_tensor(q)
        and (out := load_plain_route()(q, k, v, mask, scale)) is not None
    ):
        return out
    options = mask, scale, q_offset, q_index, positions, softcap, alibi, stablemask, dropout, seed
    call = Call(*inputs + options, wants_lse=return_lse)
    call.check_options()
    out, lse = run(call)[:2]
    return (out, lse) if return_lse else out


def attention_weights(
    q: Any,
    k: Any,
    mask: Any = "full",
    *,
    scale: float | None = None,
    q_offset: int | None = None,
    q_index: Any = None,
    positions: Any = None,
    softcap: float | None = None,
    alibi: Any = None,
    relative_bias: Any = None,
    bias: Any = None,
    sinks: Any = None,
    stablemask: StableMask | None = None,
    relative_gain: Any = None,
    dropout: float = 0.0,
    seed: int | None = None,
) -> Any:
    """[batch, heads, queries, keys]: what `attention` multiplies each value by. For pictures; it has no
    gradient.
    """
    inputs = q, k, to_numpy(k)[..., :1], bias, relative_bias, relative_gain, sinks  # any values will do
    options = mask, scale, q_offset, q_index, positions, softcap, alibi, stablemask, dropout, seed
    call = Call(*inputs + options, wants_weights=True)
    call.check_options()
    if not is_tensor(q):
        return run(call)[2]
    call.draw_seed()
    call.q, call.k = to_numpy(q), to_numpy(k)
    return q.new_tensor(run(call)[2])


@functools.cache
def load_plain_route() -> Any:
    from .pytorch.plain import plain_route

    return plain_route


def run(call: Call) -> tuple[Any, ...]:
    """The output and the log-sum-exp, and for arrays the weights."""
    call.check_inputs()
    if call.v.shape[3] == 0:  # the kernel needs a column, and the denominator does not depend on it
        call.v = call.v.sum(3)[..., None]
        out, *rest = run(call)
        return out[..., :0], *rest
    if not is_tensor(call.q):
        return numpy_route(call)
    from .pytorch import torch_route

    return torch_route(call)

"""`attention`: checks a call, and sends it to the route that suits its arrays."""

import secrets
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, has_derivative, is_tensor, to_numpy
from .._core import Error
from ..masks._mask import Mask, as_mask
from .call import Learned, Options, StableMask, engine_terms, settled, sizes_of
from .reference import plain_attention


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
        q, k, v: NumPy arrays or PyTorch tensors, [batch, heads, length, dim]. k and v may have fewer heads,
            and v another dim.
        mask: a `Mask`, its text, a Boolean array in which true means visible, or a function f(b, h, i, j).
        scale: 1 / sqrt(dim) by default.
        q_offset, q_index: the index among the keys of query row 0, or of each row ([batch, queries]). By
            default the last query sits at the last key.
        positions: p for each key, [batch, keys]. By default it is the index, or under `documents` and
            `padding` the number of kept tokens before it in its document.
        softcap: c in c tanh(x / c).
        alibi, sinks: one number, or one for each head.
        relative_bias, relative_gain: [heads, 2R + 1], indexed by the distance clamped to R.
        bias: broadcasts to [batch, heads, queries, keys].
        dropout, seed: the rate, and what decides the pairs. Tensors draw a seed from PyTorch's generator.
        return_lse: also return the log of the denominator, [batch, heads, queries].

    q, k, v, bias, sinks and both tables have gradients. A row that sees nothing gives zeros.
    """
    options = options_of(scale, q_offset, q_index, positions, softcap, alibi, stablemask, dropout, seed)
    out, lse, _ = run(
        q, k, v, mask, options, Learned(bias, relative_bias, relative_gain, sinks), return_lse, False
    )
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
    options = options_of(scale, q_offset, q_index, positions, softcap, alibi, stablemask, dropout, seed)
    learned = Learned(bias, relative_bias, relative_gain, sinks)
    if not is_tensor(q):
        return run(q, k, to_numpy(k)[..., :1], mask, options, learned, False, True)[2]
    from .pytorch.eager import with_seed

    keys = to_numpy(k)
    weights = run(to_numpy(q), keys, keys[..., :1], mask, with_seed(options), learned, False, True)[2]
    return q.new_tensor(weights)


def options_of(
    scale: Any,
    q_offset: Any,
    q_index: Any,
    positions: Any,
    softcap: Any,
    alibi: Any,
    stablemask: Any,
    dropout: Any,
    seed: Any,
) -> Options:
    if stablemask is not None and not isinstance(stablemask, StableMask):
        raise TypeError("attention: stablemask must be a grille.StableMask.")
    horizon, gamma = (None, None) if stablemask is None else (stablemask.horizon, stablemask.gamma)
    fixed: dict[str, Any] = {"scale": scale, "softcap": softcap, "alibi": alibi, "StableMask's gamma": gamma}
    for name, value in (fixed | {"dropout": dropout}).items():
        if has_derivative(value):
            raise Error(
                f"attention: {name} has no gradient here. Detach it; bias and relative_bias can be learned."
            )
    for name, value in (("q_offset", q_offset), ("seed", seed)):
        if isinstance(value, float) or (is_tensor(value) and value.is_floating_point()):
            raise Error(f"attention: {name} must be a whole number.")
    if isinstance(seed, int):
        seed %= 2**63
    rate = float(to_numpy(dropout) if is_tensor(dropout) else dropout)
    return Options(scale, q_offset, q_index, positions, softcap, alibi, horizon, gamma, rate, seed)


def check_shapes(q: Any, k: Any, v: Any) -> None:
    for name, x in (("q", q), ("k", k), ("v", v)):
        if x.ndim != 4:
            raise Error(f"attention: {name} is {list(x.shape)} but must be [batch, heads, length, dim].")
    if q.shape[0] != k.shape[0] or q.shape[3] != k.shape[3] or q.shape[3] == 0:
        raise Error(
            f"attention: q is {list(q.shape)} but k is {list(k.shape)}. They need the same batch and dim."
        )
    if k.shape[:3] != v.shape[:3]:
        raise Error(
            f"attention: k is {list(k.shape)} but v is {list(v.shape)}. They need the same batch, "
            "heads and length."
        )
    if k.shape[1] == 0 or q.shape[1] % k.shape[1] != 0:
        raise Error(
            f"attention: q has {q.shape[1]} heads and k has {k.shape[1]}. "
            "The first must be a multiple of the second."
        )


def fitted(array: Any, pairs: tuple[int, ...]) -> Any:
    """An array as `matrix` takes it, which is with every key, and not empty."""
    if array.shape[-1] == 1:
        shape = (*array.shape[:-1], pairs[3])
        array = np.broadcast_to(array, shape) if isinstance(array, np.ndarray) else array.expand(shape)
    sizes = zip(array.shape[::-1], pairs[::-1], strict=False)
    has_no_pairs = any(size == 0 for size in array.shape) and all(
        size == 1 or size == whole for size, whole in sizes
    )
    return "diagonal" if has_no_pairs else array


def run(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    options: Options,
    learned: Learned,
    wants_lse: bool,
    wants_weights: bool,
) -> tuple[Any, Any, Any]:
    if is_tensor(q) != is_tensor(k) or is_tensor(q) != is_tensor(v):
        raise TypeError("attention: q, k and v must all be tensors or all be arrays.")
    if not is_tensor(q):
        q, k, v = to_numpy(q), to_numpy(k), to_numpy(v)
    check_shapes(q, k, v)
    if mask is None:
        raise TypeError('attention: the mask is None. Pass "full" to hide nothing.')
    if (is_tensor(mask) or isinstance(mask, np.ndarray)) and mask.ndim > 1:
        mask = fitted(mask, (*q.shape[:3], k.shape[2]))
    if v.shape[3] == 0:  # the kernel needs a column, and the denominator does not depend on it
        out, lse, weights = run(q, k, v.sum(3)[..., None], mask, options, learned, wants_lse, wants_weights)
        return out[..., :0], lse, weights
    if is_tensor(q):
        from .pytorch import torch_attention

        out, lse = torch_attention(q, k, v, as_mask(mask), options, learned, wants_lse)
        return out, lse, None
    return numpy_attention((q, k, v), as_mask(mask), options, learned, wants_lse, wants_weights)


def numpy_attention(
    inputs: tuple[Array, Array, Array],
    mask: Mask,
    options: Options,
    learned: Learned,
    wants_lse: bool,
    wants_weights: bool,
) -> tuple[Any, Any, Any]:
    q, k, v = inputs
    options = settled(options)
    if q.dtype not in (np.float16, np.float32, np.float64) or k.dtype != q.dtype or v.dtype != q.dtype:
        raise Error(
            f"attention: q, k and v must have one floating-point type, not {q.dtype}, "
            f"{k.dtype} and {v.dtype}."
        )
    learned = Learned(*(None if term is None else to_numpy(term) for term in learned))
    if learned.bias is not None and learned.bias.dtype == bool:
        raise Error("attention: bias is Boolean. Pass it as the mask.")
    if options.dropout and options.seed is None:
        options = options._replace(seed=secrets.randbits(63))
    if q.dtype == np.float64:
        with np.errstate(invalid="ignore"):
            return plain_attention(q, k, v, mask, options, learned)

    sizes = sizes_of(q, k)
    rows = q.shape[:3]
    out = np.empty((*rows, v.shape[3]), np.float32)
    saved, lse = (np.empty((*rows, 2), np.float32), np.empty(rows, np.float32)) if wants_lse else (None, None)
    weights = np.empty((*rows, k.shape[2]), np.float32) if wants_weights else None
    floats = [
        x
        if x.dtype == np.float32 and x.strides[3] == 4 and x.flags.aligned
        else np.array(x, np.float32, order="C")
        for x in inputs
    ]
    plan = mask._compiled.plan(sizes, options.q_offset, options.q_index)
    _core.forward(plan, engine_terms(options, learned, sizes), floats, out, saved, lse, weights, None)
    return out.astype(q.dtype, copy=False), lse, weights

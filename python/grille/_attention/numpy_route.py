"""Attention on NumPy arrays."""

from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, to_numpy
from .._core import Error
from .call import Call
from .reference import reference_attention


def numpy_route(call: Call) -> tuple[Any, Any, Any]:
    call.draw_seed()
    call.read_scalars()
    call.check_types((np.float16, np.float32, np.float64))
    call.convert_learned(lambda _, term: to_numpy(term))
    if call.bias is not None and call.bias.dtype == bool:
        raise Error("attention: bias is Boolean. Pass it as the mask.")
    q, k, v = call.q, call.k, call.v
    if q.dtype == np.float64:
        with np.errstate(invalid="ignore"):
            return reference_attention(call)

    rows = q.shape[:3]
    out = np.empty((*rows, v.shape[3]), np.float32)
    lse = np.empty(rows, np.float32) if call.wants_lse else None
    saved = np.empty((*rows, 2), np.float32) if call.wants_lse else None
    weights = np.empty((*rows, k.shape[2]), np.float32) if call.wants_weights else None
    qkv = [as_float32(x) for x in (q, k, v)]
    _core.forward(call.plan(), call.native_terms(), qkv, out, saved, lse, weights, None)
    return out.astype(q.dtype, copy=False), lse, weights


def as_float32(x: Array) -> Array:
    """Without a copy if it is fp32 and its last axis is contiguous."""
    is_readable = x.dtype == np.float32 and x.strides[3] == 4 and x.flags.aligned
    return x if is_readable else np.array(x, np.float32, order="C")

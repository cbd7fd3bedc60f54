"""Picks a call's kernel, and builds what acts after the softmax out of passes of FlexAttention."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.backends import cuda

from ..._arrays import Array
from ..._core import Error
from ...masks._block_mask import to_device
from ..call import Call
from ..reference import reference_attention
from ..scores import PairTerms, pair_terms, table_terms, token_terms
from .dropout import dropout_terms
from .flex import FlexPasses
from .layout import layout_of
from .settings import chosen_kernel

MAX_DIM = 512


def gpu_attention(call: Call) -> tuple[Any, Any]:
    if (dim := max(call.q.shape[3], call.v.shape[3])) > MAX_DIM:
        raise Error(f"attention: a head's dim must be from 1 to {MAX_DIM}, not {dim}.")
    if 0 in call.extent[:4]:  # no kernel takes these, and there are no pairs to pay for
        call.q, call.k, call.v = call.q.double(), call.k.double(), call.v.double()
        call.draw_seed()
        out, lse, _ = reference_attention(call)
        return out, lse.float()
    trains = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in call.inputs)
    # Every mode of the caller's is one of two here, and nothing that is kept is an inference tensor.
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(trains),
        torch.autocast(call.q.device.type, enabled=False),
    ):
        call.read_scalars()
        return attend(call)


def attend(call: Call) -> tuple[Any, Any]:
    q, kernel = call.q, chosen_kernel()
    layout = layout_of(call.mask, call.extent, q.device)
    tokens = token_terms(call, layout.plan)
    inputs = [layout.permuted("query", q), layout.permuted("key", call.k), layout.permuted("key", call.v)]

    # SDPA draws its own pairs to drop, so it cannot honour a seed.
    seed = call.seed if call.dropout else None
    is_plain = all(x is None for x in (*call.learned, call.softcap, call.alibi, call.stablemask, seed))
    if kernel == "auto" and is_plain and not call.wants_lse and (layout.is_full or layout.is_causal):
        out = fused_sdpa(inputs, not layout.is_full, call.scale, call.dropout)
        if out is not None:
            return layout.permuted("result", out), None

    def upload(array: Array) -> Tensor:
        return to_device(array.astype(np.float32) if array.dtype == np.float64 else array, q.device)

    call.convert_learned(lambda _, term: term.float())
    terms = layout.permuted_terms(pair_terms(call, tokens, upload))
    passes = FlexPasses(inputs, layout.blocks, kernel)
    extras = [] if call.sinks is None else [call.sinks[:, None]]
    if tokens.stable_log_z is not None:
        extras.append(layout.permuted("query", upload(tokens.stable_log_z)))
    is_one_pass = not extras and not call.dropout and call.relative_gain is None
    out, lse = passes(terms, call.wants_lse or not is_one_pass)
    if not is_one_pass:
        total, is_empty = log_denominator(lse, extras)
        normalized = functools.partial(renormalized, total + math.log1p(-call.dropout))
        if call.dropout:
            call.draw_seed()
            terms |= layout.permuted_terms(dropout_terms(call.dropout, int(call.seed), call.extent, q.device))
            out, lse = passes(terms, True)
        out = normalized(out, lse)
        if call.relative_gain is not None:
            shift, shifted = shifted_gain(call.relative_gain, upload)
            out = normalized(*passes(terms | shifted, True)) - shift * out
        out, lse = out.to(q.dtype), total.masked_fill(is_empty, -math.inf)
    return layout.permuted("result", out), layout.permuted("result", lse) if call.wants_lse else None


def fused_sdpa(inputs: list[Tensor], is_causal: bool, scale: float | None, dropout: float) -> Tensor | None:
    """None where SDPA has no fused kernel, and would hold every pair in memory."""
    q, k, v = inputs
    is_grouped = q.shape[1] != k.shape[1]
    if scale is not None and scale <= 0:  # its kernels scale the -inf of a hidden pair too
        return None
    if q.is_cuda:
        call = cuda.SDPAParams(q, k, v, None, dropout, is_causal, is_grouped)
        if not cuda.can_use_flash_attention(call) and not cuda.can_use_efficient_attention(call):
            return None
    return torch.nn.functional.scaled_dot_product_attention(
        q, k, v, dropout_p=dropout, is_causal=is_causal, scale=scale, enable_gqa=is_grouped
    )


def log_denominator(lse: Tensor, extras: list[Tensor]) -> tuple[Tensor, Tensor]:
    """With exp(extra) added to each row's. An empty row gets a finite number, which keeps NaN out of the
    gradients; the second result says which those are.
    """
    parts = torch.stack(torch.broadcast_tensors(lse, *extras))
    is_empty = (parts == -math.inf).all(0)
    return torch.logsumexp(parts.masked_fill(is_empty, 0), 0), is_empty


def renormalized(total: Tensor, out: Tensor, lse: Tensor) -> Tensor:
    """A pass's output over the denominator exp(total) instead of its own.

    So a factor on each weight is a pass with the factor's log added to the scores.
    """
    return out * torch.exp(lse - total)[..., None]


def shifted_gain(gain: Tensor, upload: Any) -> tuple[Tensor, PairTerms]:
    """A gain may be 0 or less, so it is split into (gain + shift) - shift, of which the first has a log."""
    values = gain.detach()
    shift = (-values.min()).clamp(min=0) + values.abs().max().clamp(min=2**-10) / 8
    return shift, table_terms("log_gain", torch.log(gain + shift), upload)

"""Picks a call's kernel, and builds what acts after the softmax out of passes of FlexAttention."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arrays import Array, is_exporting, is_tracing
from ..._core import Error
from ...masks._block_mask import to_device
from ...masks._mask import Mask
from ..call import Learned, Options, settled, sizes_of, tokens_of
from ..pytorch.eager import check_plain, with_seed
from ..reference import plain_attention
from ..scores import PairTerms, pair_terms, table_terms
from .dropout import dropout_terms
from .flex import FlexPasses
from .layout import layout_of
from .sdpa import fused_sdpa
from .settings import chosen_kernel

WIDEST = 512


def gpu_route(
    q: Any, k: Any, v: Any, mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    if is_tracing() and not is_exporting():
        raise Error(
            "attention: of the tracers, only torch.compile and torch.export can follow the GPU route."
        )
    check_plain((q, k, v, *learned))
    if (dim := max(q.shape[3], v.shape[3])) > WIDEST:
        raise Error(f"attention: a head's dim must be from 1 to {WIDEST}, not {dim}.")
    if 0 in sizes_of(q, k):  # no kernel takes these, and there are no pairs to pay for
        out, lse, _ = plain_attention(q.double(), k.double(), v.double(), mask, with_seed(options), learned)
        return out, lse.float()
    trains = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (q, k, v, *learned))
    # Every mode of the caller's is one of two here, and nothing that is kept is an inference tensor.
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(trains),
        torch.autocast(q.device.type, enabled=False),
    ):
        return attend([q, k, v], mask, settled(options), learned, wants_lse)


def attend(
    inputs: list[Tensor], mask: Mask, options: Options, learned: Learned, wants_lse: bool
) -> tuple[Any, Any]:
    q, k, v = inputs
    sizes, kernel = sizes_of(q, k), chosen_kernel()
    layout = layout_of(mask, sizes, options, q.device)
    tokens = tokens_of(layout.plan, options, learned, sizes)
    inputs = [layout.moved("query", q), layout.moved("key", k), layout.moved("key", v)]

    # SDPA draws its own pairs to drop, so it cannot honour a seed.
    seed = options.seed if options.dropout else None
    is_plain = all(x is None for x in (*learned, options.softcap, options.alibi, options.horizon, seed))
    if kernel == "auto" and is_plain and not wants_lse and (layout.is_full or layout.is_causal):
        out = fused_sdpa(inputs, not layout.is_full, options.scale, options.dropout)
        if out is not None:
            return layout.moved("result", out), None

    def own(array: Array) -> Tensor:
        return to_device(array.astype(np.float32) if array.dtype == np.float64 else array, q.device)

    learned = Learned(*(None if term is None else term.float() for term in learned))
    terms = layout.moved_terms(pair_terms(options, learned, tokens, q, own))
    passes = FlexPasses(inputs, layout.blocks, kernel)
    extras = [] if learned.sinks is None else [learned.sinks[:, None]]
    if tokens.stable_log_z is not None:
        extras.append(layout.moved("query", own(tokens.stable_log_z)))
    is_one_pass = not extras and not options.dropout and learned.relative_gain is None
    out, lse = passes(terms, wants_lse or not is_one_pass)
    if not is_one_pass:
        total, is_empty = log_denominator(lse, extras)
        share = functools.partial(share_of, total + math.log1p(-options.dropout))
        if options.dropout:
            seed = int(with_seed(options).seed)
            terms |= layout.moved_terms(dropout_terms(options.dropout, seed, sizes, q.device))
            out, lse = passes(terms, True)
        out = share(out, lse)
        if learned.relative_gain is not None:
            lift, lifted = lifted_gain(learned.relative_gain, own)
            out = share(*passes(terms | lifted, True)) - lift * out
        out, lse = out.to(q.dtype), total.masked_fill(is_empty, -math.inf)
    return layout.moved("result", out), layout.moved("result", lse) if wants_lse else None


def log_denominator(lse: Tensor, extras: list[Tensor]) -> tuple[Tensor, Tensor]:
    """With exp(extra) added to each row's. An empty row gets a finite number, which keeps NaN out of the
    gradients; the second result says which those are.
    """
    parts = torch.stack(torch.broadcast_tensors(lse, *extras))
    is_empty = (parts == -math.inf).all(0)
    return torch.logsumexp(parts.masked_fill(is_empty, 0), 0), is_empty


def share_of(total: Tensor, out: Tensor, lse: Tensor) -> Tensor:
    """A pass's output over the denominator exp(total) instead of its own.

    So a factor on each weight is a pass with the factor's log added to the scores.
    """
    return out * torch.exp(lse - total)[..., None]


def lifted_gain(gain: Tensor, own: Any) -> tuple[Tensor, PairTerms]:
    """A gain may be 0 or less, so it is split into (gain + lift) - lift, of which the first has a log."""
    values = gain.detach()
    lift = (-values.min()).clamp(min=0) + values.abs().max().clamp(min=2**-10) / 8
    return lift, table_terms("log_gain", torch.log(gain + lift), own)

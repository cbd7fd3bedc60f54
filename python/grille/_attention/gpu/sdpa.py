"""SDPA's own kernels, for the calls that they can honour."""

import torch
from torch import Tensor
from torch.backends import cuda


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

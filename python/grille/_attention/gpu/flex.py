"""One pass of FlexAttention."""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import flex_attention as flex

from ..._arrays import is_exporting
from ..._core import Error
from ...masks._block_mask import Blocks, block_mask
from ..scores import PairTerms, apply_terms, from_table
from .dropout import is_kept
from .graphs import GraphCache, canonical

HAS_BACKENDS = "BACKEND" in flex.FlexKernelOptions.__annotations__  # from PyTorch 2.10 on
MIN_DIM = 16  # Triton multiplies nothing narrower


def fused_attention(
    inputs: list[Tensor], blocks: Blocks, terms: PairTerms, scale: float, options: Any, wants_lse: bool
) -> tuple[Any, Any]:
    def score_mod(score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
        score = apply_terms(torch, terms, score, b, h, i, j)
        if "log_gain" in terms:
            score = score + from_table(torch, terms, "log_gain", b, h, i, j)
        return torch.where(is_kept(terms, b, h, i, j), score, -math.inf) if "threshold" in terms else score

    q, k, v = inputs
    result = flex.flex_attention(
        q,
        k,
        v,
        score_mod if terms else None,
        block_mask(blocks, q.shape[2], k.shape[2]),
        scale,
        enable_gqa=q.shape[1] != k.shape[1],
        kernel_options=options,
        return_aux=flex.AuxRequest(lse=True) if wants_lse else None,
    )
    return (result[0], result[1].lse) if wants_lse else (result, None)


GRAPHS = GraphCache(fused_attention)


def kernel_options(kernel: str, q: Tensor, reads_pairs: bool) -> dict[str, Any]:
    batch, _, queries, dim = q.shape
    if kernel == "flash":
        if not HAS_BACKENDS:
            raise Error(f"GRILLE_GPU_KERNEL=flash needs PyTorch 2.10 or later, not {torch.__version__}.")
        if q.dtype == torch.float32:
            raise Error("GRILLE_GPU_KERNEL=flash takes bf16 and fp16, but q is fp32.")
        return {"BACKEND": "FLASH"}
    # Flex's kernel for decoding is compiled again for each batch size and number of queries.
    if batch == 1 and queries == 1 and dim <= 256 and not reads_pairs:
        return {}
    options: dict[str, Any] = {"BACKEND": "TRITON"} if HAS_BACKENDS else {"FORCE_USE_FLEX_ATTENTION": True}
    # The default tiles fill the registers and shared memory. Wide heads need more of both, and so does a
    # look-up for each pair, which each stage of the pipeline would buffer.
    if dim > 256 or reads_pairs:
        side = 16 if dim > 128 else 32 if dim * q.element_size() > 256 else 64
        options |= {"fwd_BLOCK_M": side, "fwd_BLOCK_N": side, "fwd_num_warps": 4, "num_stages": 1}
        if q.dtype != torch.float32:  # whose backward tiles are the smallest already
            short = max(side // 2, MIN_DIM)
            options |= {"bwd_BLOCK_M1": short, "bwd_BLOCK_N1": side, "bwd_num_warps": 4}
            options |= {"bwd_BLOCK_M2": side, "bwd_BLOCK_N2": short}
    if queries == 1:
        options |= {"fwd_BLOCK_M": 16, "fwd_num_warps": 4}
    return options


def pad_to(x: Tensor, *sizes: int) -> Tensor:
    """With zeros, so that its last axes have these sizes."""
    added = [n for size, own in zip(sizes[::-1], x.shape[::-1], strict=False) for n in (0, size - own)]
    return torch.nn.functional.pad(x, added) if any(added) else x


class FlexPasses:
    """Runs one or more passes over the same inputs. Use it outside inference mode and autocast."""

    def __init__(self, inputs: list[Tensor], blocks: Blocks, kernel: str) -> None:
        q, k, v = inputs
        self._blocks, self._kernel = blocks, kernel
        self._scale, self._queries, self._value_dim = q.shape[3] ** -0.5, q.shape[2], v.shape[3]
        # Zeros change no product. Flex has tuned tiles for powers of two, and picks them by q's dim alone.
        dim, value_dim = (max(MIN_DIM, 1 << (x.shape[3] - 1).bit_length()) for x in (q, v))
        # Inductor compiles anew for fewer queries than a block holds. The added ones see nothing.
        self._rows = 1 if self._queries == 1 else max(self._queries, blocks.size)
        self._inputs = [
            pad_to(q, self._rows, max(dim, value_dim)),
            pad_to(k, k.shape[2], max(dim, value_dim)),
            pad_to(v, k.shape[2], value_dim),
        ]
        if not is_exporting():
            # Flex's backward computes all three gradients, wanted or not.
            self._inputs = [canonical(x).requires_grad_(torch.is_grad_enabled()) for x in self._inputs]

    def __call__(self, terms: PairTerms, wants_lse: bool) -> tuple[Any, Any]:
        blocks, q = self._blocks, self._inputs[0]
        reads_pairs = "bits" in blocks.test or bool(terms.keys() & {"bias", "relative_bias", "log_gain"})
        terms = {name: pad_to(x, self._rows) if name.startswith("query_") else x for name, x in terms.items()}
        options = kernel_options(self._kernel, q, reads_pairs)
        run = fused_attention
        if not is_exporting():
            terms = {name: canonical(x) for name, x in terms.items()}
            constants = q.device, self._kernel, self._scale, wants_lse, *blocks.test, *terms
            tensors = [*self._inputs, *blocks.lists, *blocks.test.values(), *terms.values()]
            run = functools.partial(GRAPHS.run, constants, tensors)
        out, lse = run(self._inputs, blocks, terms, self._scale, options, wants_lse)
        rows = slice(self._queries)
        return out[:, :, rows, : self._value_dim], lse[:, :, rows] if wants_lse else None

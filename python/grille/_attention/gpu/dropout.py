"""The pairs that the engine's kernel drops for a seed (kernels/dropout.h), worked out on the device.

PyTorch has little unsigned arithmetic, so the same bits are held in signed numbers.
"""

from typing import Any

import torch

from ..._arrays import of_token
from ...masks._extent import Extent
from ..scores import PairTerms


def signed(number: int, width: int) -> int:
    return number - (number >> (width - 1) << width)


def xorshift(x: Any, shift: int, width: int) -> Any:
    """x ^ (x >> shift), with zeros shifted in."""
    return x ^ ((x >> shift) & ((1 << (width - shift)) - 1))


def splitmix64(state: Any) -> Any:
    x = state + signed(0x9E3779B97F4A7C15, 64)
    x = xorshift(x, 30, 64) * signed(0xBF58476D1CE4E5B9, 64)
    x = xorshift(x, 27, 64) * signed(0x94D049BB133111EB, 64)
    return xorshift(x, 31, 64)


def dropout_terms(rate: float, seed: int, extent: Extent, device: Any) -> PairTerms:
    queries, keys, batch, heads, _, _ = extent
    streams = splitmix64(
        splitmix64(torch.tensor(seed, device="cpu")) + torch.arange(batch * heads, device="cpu")
    )
    streams = streams.reshape(batch, heads, 1).to(device, non_blocking=True)
    codes = splitmix64(streams + torch.arange(2 * max(queries, keys), device=device)).int()
    return {
        "query_codes": codes[:, :, 0 : 2 * queries : 2],
        "key_codes": codes[:, :, 1 : 2 * keys : 2],
        "threshold": torch.full((heads,), int(rate * 2**32) - 2**31, dtype=torch.int32, device=device),
    }


def is_kept(terms: PairTerms, b: Any, h: Any, i: Any, j: Any) -> Any:
    x = of_token(terms["query_codes"], b, h, i) + of_token(terms["key_codes"], b, h, j)
    x = xorshift(x, 16, 32) * signed(0x85EBCA6B, 32)
    x = xorshift(x, 13, 32) * signed(0xC2B2AE35, 32)
    # Unsigned numbers keep their order as signed ones if the top bit is flipped.
    return (x ^ -(2**31)) >= terms["threshold"][h]

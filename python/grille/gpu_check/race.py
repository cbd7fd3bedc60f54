"""A training step of attention alone, with a new mask for each step: grille, SDPA and plain FlexAttention."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from .. import masks
from .._attention import attention
from ..masks._mask import Mask
from .agreement import TYPES, error_of
from .checks import Checks, Setup

# How to make grille's mask, and the same mask as FlexAttention's users write it.
Case = tuple[Callable[[], Mask], Callable[..., Any]]


def cases(length: int, device: str) -> dict[str, Case]:
    rng, index, part = np.random.default_rng(0), np.arange(length), length // 16
    edges = np.array([0, *np.sort(rng.choice(index[1:], 7, replace=False)), length])
    ranks, parents = rng.permutation(length), index - 1
    parents[4 * part :: part] = 4 * part - 1  # twelve answers to one prompt
    ends = np.where(index < 4 * part, length, (index // part + 1) * part)
    document, rank, end = (
        torch.from_numpy(x).to(device) for x in (edges.searchsorted(index, "right"), ranks, ends)
    )
    return {
        "causal": (masks.causal, lambda b, h, i, j: j <= i),
        "window": (lambda: masks.window(part), lambda b, h, i, j: (j <= i) & (i - j < part)),
        "documents": (
            lambda: masks.from_cu_seqlens(edges, "causal"),
            lambda b, h, i, j: (j <= i) & (document[i] == document[j]),
        ),
        "shared prefix": (lambda: masks.tree(parents), lambda b, h, i, j: (j <= i) & (i < end[j])),
        "permutation": (lambda: masks.order(ranks), lambda b, h, i, j: rank[j] <= rank[i]),
    }


def race(setup: Setup, name: str, length: int) -> dict[str, Any]:
    make_mask, visible = cases(length, setup.device)[name]
    heads, dim = (1, 16) if setup.is_tiny else (16, 64)
    torch.manual_seed(0)
    tensors = [
        torch.randn(1, heads, length, dim, device=setup.device, dtype=torch.bfloat16) for _ in range(4)
    ]
    inputs, given = [x.requires_grad_() for x in tensors[:3]], tensors[3]
    index = torch.arange(length, device=setup.device)
    flex, make_blocks = (
        torch.compile(f, fullgraph=True, dynamic=False) for f in (flex_attention, create_block_mask)
    )
    sdpa = torch.nn.functional.scaled_dot_product_attention
    # Each peer's way to build its mask, and to attend under it.
    peers: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
        "grille": (make_mask, lambda mask: attention(inputs[0], inputs[1], inputs[2], mask)),
        "SDPA": (
            lambda: None if name == "causal" else visible(0, 0, index[:, None], index[None, :]),
            lambda mask: sdpa(*inputs, mask, is_causal=mask is None),
        ),
        "Flex": (
            lambda: make_blocks(visible, None, None, length, length, setup.device),
            lambda mask: flex(*inputs, block_mask=mask),
        ),
    }

    def step(peer: str, kept: list[Any]) -> list[Any]:
        build, attend = peers[peer]
        out = attend(kept[0] if kept else build())
        return [out.detach(), *torch.autograd.grad(out, inputs, given)]

    measured = {}
    for peer, (build, _) in peers.items():
        measured[f"{peer} ms"] = milliseconds(setup, functools.partial(step, peer, []))
        measured[f"{peer} ms, mask kept"] = milliseconds(setup, functools.partial(step, peer, [build()]))
    return measured | {"error": error_of(step("grille", []), step("SDPA", []), TYPES["bf16"][1])}


def milliseconds(setup: Setup, step: Callable[[], Any]) -> float:
    """The median of the steps after the first, which compiles."""
    times = []
    for _ in range(2 if setup.is_tiny else 10):
        start = time.perf_counter()
        step()
        if not setup.is_tiny:
            torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def race_checks(setup: Setup) -> Checks:
    length = 256 if setup.is_tiny else 16384
    return {
        f"{name}, {length} tokens": functools.partial(race, setup, name, length)
        for name in cases(length, "cpu")
    }

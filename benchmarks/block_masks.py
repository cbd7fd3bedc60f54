"""Building FlexAttention's BlockMask for a new batch, beside compiled create_block_mask."""

import statistics
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
from harness import rounds, row, seconds_of, table, verdict
from torch.nn.attention.flex_attention import create_block_mask

from grille import Mask, masks
from grille.masks import _block_mask as blocks

TOKENS = 32768
LEAST_RATIO, MOST_NUMBERS = 20, 8
Case = tuple[Callable[[], Mask], Callable[..., Any]]


def documents(count: int, rng: np.random.Generator) -> Case:
    edges = np.array([0, *np.sort(rng.integers(0, TOKENS, count - 1)), TOKENS])
    number = torch.from_numpy(edges.searchsorted(np.arange(TOKENS), "right")).int()
    return lambda: masks.from_cu_seqlens(
        edges, "causal"
    ), lambda b, h, i, j: (j <= i) & (number[i] == number[j])


def tree(parents: Any) -> Case:
    """The peer gets each subtree's range of depth-first numbers for free. Parents come before children."""
    # The last entry is the roots' parent.
    sizes, starts = np.ones(TOKENS + 1, np.int32), np.zeros(TOKENS + 1, np.int32)
    for token in range(TOKENS - 1, -1, -1):
        sizes[parents[token]] += sizes[token]
    used = np.ones_like(sizes)
    for token, parent in enumerate(parents):
        starts[token] = starts[parent] + used[parent]
        used[parent] += sizes[token]
    start, end = torch.from_numpy(starts), torch.from_numpy(starts + sizes)
    return lambda: masks.tree(parents), lambda b, h, i, j: (start[j] <= start[i]) & (start[i] < end[j])


def race(name: str, case: Case) -> bool:
    make, visible = case
    compiled = torch.compile(create_block_mask, fullgraph=True, dynamic=False)
    sides: list[Callable[[], Any]] = [
        lambda: make().to_flex(TOKENS),
        lambda: compiled(visible, None, None, TOKENS, TOKENS, "cpu"),
    ]
    with mock.patch.object(blocks, "to_device", wraps=blocks.to_device) as sent:
        ours, theirs = (side() for side in sides)
    numbers = sum(call.args[0].size for call in sent.call_args_list) / TOKENS
    if not torch.equal(ours.to_dense(), theirs.to_dense()):
        raise RuntimeError(f"{name}: the two block masks differ.")
    times = [[seconds_of(side) for side in sides] for _ in range(2 * rounds() + 1)]
    own, peer = (statistics.median(column) for column in zip(*times, strict=True))
    row(name, f"{1000 * own:.1f}", f"{1000 * peer:.0f}", f"{peer / own:.0f}x", f"{numbers:.0f}")
    return peer / own >= LEAST_RATIO and numbers <= MOST_NUMBERS


def measure() -> bool:
    rng, index = np.random.default_rng(0), np.arange(TOKENS)
    answers = index - 1
    answers[2048::480] = 2047
    cases = {
        "64 documents, causal": documents(64, rng),
        "4 documents, causal": documents(4, rng),
        "a tree: 64 answers to one prompt": tree(answers),
        "a tree: random parents, not depth first": tree(rng.integers(-1, index)),
    }
    table(
        f"block masks: {TOKENS:,} tokens.",
        "mask",
        "grille, ms",
        "create_block_mask, ms",
        "ratio",
        "numbers moved per token",
    )
    met = [race(name, case) for name, case in cases.items()]
    return verdict(f"{LEAST_RATIO}x, and at most {MOST_NUMBERS} numbers for each token", all(met))

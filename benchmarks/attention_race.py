"""Races `grille.attention` against PyTorch's attention functions."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from harness import median_ratio
from torch.nn.functional import scaled_dot_product_attention

import grille
from grille import Mask, _core, masks

LEAST_ROUNDS = 5

Attend = Callable[..., Any]


@dataclass
class Case:
    name: str
    # Called for each of our runs, so that only a mask without data finds its plan ready.
    mask: Callable[[], Mask]
    mask_mod: Attend | None = None
    targets: tuple[float, float] = (1, 1)
    length: int = 4096
    dim: int = 64
    kv_heads: int = 8
    queries: int | None = None


def inputs_of(case: Case) -> list[Any]:
    torch.manual_seed(0)
    queries, keys = (8, case.queries or case.length), (case.kv_heads, case.length)
    return [torch.randn(1, *shape, case.dim) for shape in (queries, keys, keys, queries)]


def sdpa_for(case: Case, dtype: torch.dtype = torch.float32) -> Attend:
    mask = case.mask()
    dense = None if mask in (masks.full(), masks.causal()) else torch.from_numpy(mask.to_dense(case.length))
    # An additive mask saves SDPA from converting a Boolean one in each call.
    added = None if dense is None else torch.zeros(dense.shape, dtype=dtype).masked_fill(~dense, -torch.inf)
    return partial(
        scaled_dot_product_attention,
        attn_mask=added,
        is_causal=mask == masks.causal(),
        enable_gqa=case.kv_heads != 8,
    )


def ours_for(case: Case, **options: Any) -> Attend:
    return lambda q, k, v: grille.attention(q, k, v, case.mask(), **options)


def one_pass(attend: Attend, inputs: list[Any], backward: bool) -> Any:
    if not backward:
        return attend(*inputs[:3])
    leaves = [x.detach().requires_grad_() for x in inputs[:3]]
    return torch.autograd.grad(attend(*leaves), leaves, inputs[3])


def race(
    arms: list[Attend], inputs: list[Any], backward: bool, budget: float = 3
) -> tuple[list[list[float]], list[Any]]:
    """Each arm's times and result. After a round to warm up, they take turns for `budget` seconds."""
    results = [one_pass(arm, inputs, backward) for arm in arms]
    times: list[list[float]] = [[] for _ in arms]
    end = time.perf_counter() + budget
    while len(times[0]) < LEAST_ROUNDS or time.perf_counter() < end:
        for arm, own in zip(arms, times, strict=True):
            start = time.perf_counter()
            one_pass(arm, inputs, backward)
            own.append(time.perf_counter() - start)
    return times, results


def compare(
    case: Case, peers: list[Attend], backward: bool, budget: float = 3
) -> tuple[list[float], float, float]:
    """Median times in ms, ours first; the speed-up over the fastest peer; and our share of the FMA peak."""
    peak = _core.measure_fma_peak()
    times, results = race([ours_for(case), *peers], inputs_of(case), backward, budget)
    for result in results[1:]:
        torch.testing.assert_close(results[0], result, rtol=0, atol=1e-4)
    peak = max(peak, _core.measure_fma_peak())
    medians = [statistics.median(own) for own in times]
    operations = (
        (14 if backward else 4)
        * case.dim
        * case.mask().work(case.queries or case.length, case.length, heads=8).visible
    )
    return (
        [1000 * median for median in medians],
        min(median_ratio(own, times[0]) for own in times[1:]),
        operations / medians[0] / 1e9 / peak,
    )

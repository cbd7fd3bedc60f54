"""`grille.attention` against SDPA and compiled FlexAttention."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

import grille
from grille import Mask, _core, masks

LENGTHS = [700, 130, 45, 1021, 300, 512, 77, 411, 900]
RANKS = torch.from_numpy(np.random.default_rng(0).permutation(4096))
DOCUMENT = torch.repeat_interleave(torch.tensor(LENGTHS))
STABLEMASK_COST = 0.03

Attend = Callable[..., Any]


@dataclass
class Case:
    name: str
    mask: Callable[[], Mask]  # called for each of our runs, so that none finds a plan ready
    mask_mod: Attend | None = None
    targets: tuple[float, float] = (1, 1)
    length: int = 4096
    dim: int = 64
    kv_heads: int = 8


CASES = [
    Case("full", masks.full, None, (1.1, 1.1)),
    Case("causal", masks.causal, lambda b, h, i, j: j <= i, (1.15, 1.15)),
    Case(
        "causal \\| prefix(1000)",
        lambda: masks.causal() | masks.prefix(1000),
        lambda b, h, i, j: (j <= i) | (j < 1000),
        (2, 2.2),
    ),
    Case("random order", lambda: masks.order(RANKS), lambda b, h, i, j: RANKS[j] <= RANKS[i], (2.5, 2.2)),
    Case("window(256)", lambda: masks.window(256), lambda b, h, i, j: (j <= i) & (i - j < 256), (2.5, 12)),
    Case(
        "9 documents, causal",
        lambda: masks.documents(LENGTHS, "causal"),
        lambda b, h, i, j: (j <= i) & (DOCUMENT[i] == DOCUMENT[j]),
        (3, 10),
    ),
]


def inputs_of(case: Case) -> list[Any]:
    torch.manual_seed(0)
    return [torch.randn(1, heads, case.length, case.dim) for heads in (8, case.kv_heads, case.kv_heads, 8)]


def sdpa_for(case: Case) -> Attend:
    mask = case.mask()
    dense = None if mask in (masks.full(), masks.causal()) else torch.from_numpy(mask.to_dense(case.length))
    # An additive mask saves SDPA from converting a Boolean one in each call.
    added = None if dense is None else torch.zeros(dense.shape).masked_fill(~dense, -torch.inf)
    return partial(
        scaled_dot_product_attention,
        attn_mask=added,
        is_causal=mask == masks.causal(),
        enable_gqa=case.kv_heads != 8,
    )


def flex_for(case: Case) -> Attend:
    torch.compiler.reset()
    blocks = (
        None
        if case.mask_mod is None
        else create_block_mask(case.mask_mod, None, None, case.length, case.length, "cpu")
    )
    return partial(torch.compile(flex_attention, dynamic=False), block_mask=blocks)


def ours_for(case: Case, **options: Any) -> Attend:
    return lambda q, k, v: grille.attention(q, k, v, case.mask(), **options)


def one_pass(attend: Attend, inputs: list[Any], backward: bool) -> Any:
    if not backward:
        return attend(*inputs[:3])
    leaves = [x.detach().requires_grad_() for x in inputs[:3]]
    return torch.autograd.grad(attend(*leaves), leaves, inputs[3])[1]


def race(
    arms: list[Attend], inputs: list[Any], backward: bool, budget: float = 3
) -> tuple[list[list[float]], list[Any]]:
    """Each arm's times and result. After a round to warm up, they take turns for `budget` seconds, at least
    thrice.
    """
    results = [one_pass(arm, inputs, backward) for arm in arms]
    times: list[list[float]] = [[] for _ in arms]
    end = time.perf_counter() + budget
    while len(times[0]) < 3 or time.perf_counter() < end:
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
    if any((result - results[0]).abs().max() > 1e-4 for result in results):
        raise SystemExit(f"{case.name}: the results differ.")
    peak = max(peak, _core.measure_fma_peak())
    medians = [statistics.median(own) for own in times]
    operations = (14 if backward else 4) * case.dim * case.mask().work(case.length, heads=8).visible
    return (
        [1000 * median for median in medians],
        min(medians[1:]) / medians[0],
        operations / medians[0] / 1e9 / peak,
    )


def mask_table() -> bool:
    print(
        f"\nAttention in ms: fp32, 8 heads of 64, length 4,096, torch {torch.__version__}. "
        "Targets in brackets.\n"
    )
    print(
        "| mask | forward | SDPA | Flex | speed-up | forward + backward | SDPA | speed-up |\n"
        + "|---" * 8
        + "|"
    )
    met = True
    for case in CASES:
        sdpa = sdpa_for(case)
        cells = []
        for peers, backward in (([sdpa, flex_for(case)], False), ([sdpa], True)):
            times, speed_up, _ = compare(case, peers, backward)
            cells += [*(f"{ms:.1f}" for ms in times), f"{speed_up:.2f}x ({case.targets[backward]})"]
            met &= speed_up >= case.targets[backward]
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)

    causal = CASES[1]
    for backward in (False, True):
        arms = [ours_for(causal), ours_for(causal, stablemask=grille.StableMask(causal.length))]
        plain, stable = race(arms, inputs_of(causal), backward, 6)[0]
        cost = statistics.median(after / before for before, after in zip(plain, stable, strict=True)) - 1
        print(
            f"\nStableMask over causal, {'forward + backward' if backward else 'forward'}: "
            f"{cost:+.1%} ({STABLEMASK_COST:.0%}).",
            end="",
        )
        met &= cost <= STABLEMASK_COST
    print(f"\n\nTargets: {'met' if met else 'MISSED'}.", flush=True)
    return met


def shape_table() -> bool:
    scattered = np.random.default_rng(0).random((4096, 4096)) < 0.5
    cases = [
        Case(f"causal, length {length:,}", masks.causal, length=length) for length in (128, 512, 4096, 16384)
    ]
    cases += [Case(f"full, length {length}", masks.full, length=length) for length in (128, 512)]
    cases += [Case(f"causal, head size {dim}", masks.causal, dim=dim) for dim in (32, 128)]
    cases += [
        Case("causal, 2 KV heads", masks.causal, kv_heads=2),
        Case("scattered, half visible", lambda: masks.matrix(scattered)),
    ]
    print("\nOther shapes, in ms. The share of FMA peak counts visible pairs only.\n")
    print(
        "| case | forward | SDPA | speed-up | of peak | forward + backward | SDPA | speed-up | of peak |\n"
        + "|---" * 9
        + "|"
    )
    met = True
    for case in cases:
        cells = []
        for backward in (False, True):
            times, speed_up, share = compare(case, [sdpa_for(case)], backward, 1)
            cells += [
                *(f"{ms:.2f}" if ms < 10 else f"{ms:.0f}" for ms in times),
                f"{speed_up:.2f}x",
                f"{share:.0%}",
            ]
            met &= speed_up >= 1
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
    print(f"\nTarget, never slower than SDPA: {'met' if met else 'MISSED'}.", flush=True)
    return met

"""`grille.attention` under the usual masks, against SDPA and compiled FlexAttention."""

from functools import partial

import numpy as np
import torch
from attention_race import Attend, Case, compare, inputs_of, ours_for, race, sdpa_for
from harness import median_ratio, row, table, verdict
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import grille
from grille import masks

LENGTHS = [700, 130, 45, 1021, 300, 512, 77, 411, 900]
RANKS = torch.from_numpy(np.random.default_rng(0).permutation(4096))
DOCUMENT = torch.repeat_interleave(torch.tensor(LENGTHS))
STABLEMASK_COST = 0.03

CASES = [
    Case("full", masks.full, lambda b, h, i, j: j >= 0, (1.1, 1.1)),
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


def flex_for(case: Case) -> Attend:
    torch.compiler.reset()
    blocks = create_block_mask(case.mask_mod, None, None, case.length, case.length, "cpu")
    return partial(torch.compile(flex_attention, dynamic=False), block_mask=blocks)


def measure() -> bool:
    title = "attention: ms for 8 heads of 64 at length 4,096. Targets are in brackets."
    table(title, "mask", "forward", "SDPA", "Flex", "speed-up", "forward + backward", "SDPA", "speed-up")
    met = True
    for case in CASES:
        sdpa = sdpa_for(case)
        cells = []
        for peers, backward in (([sdpa, flex_for(case)], False), ([sdpa], True)):
            times, speed_up, _ = compare(case, peers, backward)
            cells += [*(f"{ms:.1f}" for ms in times), f"{speed_up:.2f}x ({case.targets[backward]})"]
            met &= speed_up >= case.targets[backward]
        row(case.name, *cells)

    causal = CASES[1]
    for backward in (False, True):
        arms = [ours_for(causal), ours_for(causal, stablemask=grille.StableMask(causal.length))]
        plain, stable = race(arms, inputs_of(causal), backward, 6)[0]
        cost = median_ratio(stable, plain) - 1
        print(
            f"\nStableMask over causal, {'forward + backward' if backward else 'forward'}: "
            f"{cost:+.1%} ({STABLEMASK_COST:.0%}).",
        )
        met &= cost <= STABLEMASK_COST
    return verdict("all in brackets", met)

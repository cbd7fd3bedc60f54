"""`grille.attention` on bf16 tensors, against SDPA on the same."""

import statistics

import torch
from attention import CASES
from attention_race import Attend, Case, inputs_of, one_pass, ours_for, race, sdpa_for
from harness import Skipped, median_ratio, row, table, verdict

from grille import _core

TARGETS = {"full": 1, "causal": 1.1, "9 documents, causal": 7}


def error_ratio(case: Case, results: list[torch.Tensor], backward: bool) -> float:
    """Ours over SDPA's, against float64, for the output or the worst gradient."""
    exact = one_pass(
        sdpa_for(case, torch.float64), [x.bfloat16().double() for x in inputs_of(case)], backward
    )
    parts = zip(exact, *results, strict=True) if backward else [(exact, *results)]
    return max(float((ours - wide).norm() / (theirs - wide).norm()) for wide, ours, theirs in parts)


def measure() -> bool:
    if not _core.multiplies_bf16():
        raise Skipped("this processor has no instructions for bf16")
    columns = ["SDPA", "speed-up", "error over SDPA's"]
    table("bf16_attention: ms at length 4,096.", "mask", "forward", *columns, "forward + backward", *columns)
    met = True
    for case in (case for case in CASES if case.name in TARGETS):
        arms: list[Attend] = [ours_for(case), sdpa_for(case, torch.bfloat16)]
        cells = []
        for backward in (False, True):
            times, results = race(arms, [x.bfloat16() for x in inputs_of(case)], backward)
            speed_up, error = median_ratio(times[1], times[0]), error_ratio(case, results, backward)
            cells += [f"{1000 * statistics.median(own):.1f}" for own in times]
            cells += [f"{speed_up:.2f}x ({TARGETS[case.name]})", f"{error:.2f}"]
            met &= speed_up >= TARGETS[case.name] and error <= 2
        row(case.name, *cells)
    return verdict("all in brackets, and at most twice the error", met)

"""`grille.attention` at other lengths and head sizes, against SDPA."""

import itertools

import numpy as np
from attention_race import Case, compare, sdpa_for
from harness import row, table, verdict

from grille import masks


def measure() -> bool:
    scattered = np.random.default_rng(0).random((4096, 4096)) < 0.5
    cases = [
        Case(f"causal, length {length:,}", masks.causal, length=length)
        for length in (64, 128, 512, 4096, 16384)
    ]
    cases += [Case(f"full, length {length}", masks.full, length=length) for length in (64, 120, 512)]
    cases += [Case(f"causal, head size {dim}", masks.causal, dim=dim) for dim in (32, 128)]
    cases += [
        Case("causal, 2 KV heads", masks.causal, kv_heads=2),
        Case("scattered, half visible", lambda: masks.matrix(scattered)),
    ]
    columns = ["SDPA", "speed-up", "of peak"]
    title = "shapes: ms. The share of the FMA peak counts visible pairs only."
    table(title, "case", "forward", *columns, "forward + backward", *columns)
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
        row(case.name, *cells)
    table("Decoding, forward: µs.", "queries", "keys", "KV heads", "grille", "SDPA", "speed-up")
    for keys, kv_heads, queries in itertools.product((512, 4096), (8, 2), (1, 4, 8)):
        case = Case("", masks.full, length=keys, kv_heads=kv_heads, queries=queries)
        times, speed_up, _ = compare(case, [sdpa_for(case)], False, 0.5)
        row(
            str(queries),
            f"{keys:,}",
            str(kv_heads),
            *(f"{1000 * ms:.0f}" for ms in times),
            f"{speed_up:.2f}x",
        )
        met &= speed_up >= 1
    return verdict("never slower than SDPA", met)

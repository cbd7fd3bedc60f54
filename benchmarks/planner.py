"""The time and memory of planning a million tokens. Each mask gets a process of its own, for a true peak."""

import os
import resource
import time
from collections.abc import Callable

import numpy as np
from harness import megabytes_of, row, table, verdict

from grille import Mask, masks

TOKENS = 1_000_000
SECONDS, MEGABYTES = 0.2, 100


def plan(name: str, make: Callable[[], Mask]) -> bool:
    before = megabytes_of(resource.getrusage(resource.RUSAGE_SELF))
    start = time.perf_counter()
    make().work(TOKENS)
    seconds = time.perf_counter() - start
    megabytes = megabytes_of(resource.getrusage(resource.RUSAGE_SELF)) - before
    row(name, f"{1000 * seconds:.0f}", f"{megabytes:.0f}")
    return seconds < SECONDS and megabytes < MEGABYTES


def measure() -> bool:
    edges = np.sort(np.random.default_rng(0).integers(0, TOKENS, 1999))
    cases: dict[str, Callable[[], Mask]] = {
        "window(256)": lambda: masks.window(256),
        "2,000 documents, causal": lambda: masks.from_cu_seqlens([0, *edges, TOKENS], "causal"),
    }
    table(f"planner: {TOKENS:,} tokens.", "mask", "ms", "MB")
    met = True
    for name, make in cases.items():
        child = os.fork()
        if child == 0:
            os._exit(0 if plan(name, make) else 1)
        met &= os.waitpid(child, 0)[1] == 0
    return verdict(f"under {SECONDS} s and {MEGABYTES} MB", met)

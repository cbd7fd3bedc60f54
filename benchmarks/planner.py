"""The time and memory of planning a million tokens, and how the time grows for a union of strides.

Each mask whose memory is measured gets a process of its own, for a true peak.
"""

import os
import resource
import time
from collections.abc import Callable

import numpy as np
from harness import megabytes_of, row, table, verdict

from grille import Mask, masks

TOKENS = 1_000_000
SECONDS, MEGABYTES = 0.2, 100
LONGNET = "chunks(2048) & dilated(4) | chunks(8192) & dilated(16)"
MOST_GROWTH = 12


def plan(name: str, make: Callable[[], Mask]) -> bool:
    before = megabytes_of(resource.getrusage(resource.RUSAGE_SELF))
    start = time.perf_counter()
    make().work(TOKENS)
    seconds = time.perf_counter() - start
    megabytes = megabytes_of(resource.getrusage(resource.RUSAGE_SELF)) - before
    row(name, f"{1000 * seconds:.0f}", f"{megabytes:.0f}")
    return seconds < SECONDS and megabytes < MEGABYTES


def seconds_to_plan(tokens: int) -> float:
    start = time.process_time()
    Mask(LONGNET).work(tokens)
    return time.process_time() - start


def measure_strides() -> bool:
    table(f"planner: {LONGNET}.", "tokens", "ms")
    seconds = []
    for tokens in (TOKENS // 8, TOKENS):
        seconds.append(min(seconds_to_plan(tokens) for _ in range(3)))
        row(f"{tokens:,}", f"{1000 * seconds[-1]:.0f}")
    return verdict(
        f"under {MOST_GROWTH} times as long for 8 times the pairs", seconds[1] < MOST_GROWTH * seconds[0]
    )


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
    return verdict(f"under {SECONDS} s and {MEGABYTES} MB", met) & measure_strides()

"""The time and memory of planning a million tokens. Each mask gets a process of its own, for a true peak."""

import os
import resource
import sys
import time
from collections.abc import Callable

import numpy as np

from grille import Mask, masks

TOKENS = 1_000_000
SECONDS, MEGABYTES = 0.2, 100


def measure(name: str, make: Callable[[], Mask]) -> bool:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    make().work(TOKENS)
    seconds = time.perf_counter() - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6
    print(f"| {name} | {1000 * seconds:.0f} | {megabytes:.0f} |", flush=True)
    return seconds < SECONDS and megabytes < MEGABYTES


def main() -> int:
    edges = np.sort(np.random.default_rng(0).integers(0, TOKENS, 1999))
    cases: dict[str, Callable[[], Mask]] = {
        "window(256)": lambda: masks.window(256),
        "2,000 documents, causal": lambda: masks.from_cu_seqlens([0, *edges, TOKENS], "causal"),
    }
    print("\nPlanning 1,000,000 tokens.\n\n| mask | ms | MB |\n|---|---|---|", flush=True)
    met = True
    for name, make in cases.items():
        child = os.fork()
        if child == 0:
            os._exit(0 if measure(name, make) else 1)
        met &= os.waitpid(child, 0)[1] == 0
    print(f"\nTarget, under {SECONDS} s and {MEGABYTES} MB: {'met' if met else 'MISSED'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

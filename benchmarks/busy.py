"""Decoding while other processes want every core: all threads against one."""

import os
import statistics
import subprocess
import sys
from contextlib import ExitStack

from harness import CORES, GRILLE, json_of, rounds, row, table, threads, verdict

TARGET = 1.5
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 64


def milliseconds_a_token(count: int) -> float:
    flags = ["--prompt", "Once", "--max-tokens", NEW_TOKENS + 1, "--ignore-eos", "--threads", count, "--json"]
    return float(json_of([GRILLE, "generate", "--model", MODEL, *flags])["decode_seconds"] * 1e3 / NEW_TOKENS)


def race(busy: int) -> list[float]:
    """On one thread and on all."""
    with ExitStack() as others:
        for _ in range(busy):
            spinner = others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            others.callback(spinner.kill)
        turns = [[milliseconds_a_token(count) for count in (1, threads())] for _ in range(rounds())]
    return [statistics.median(arm) for arm in zip(*turns, strict=True)]


def measure() -> bool:
    del os.environ["OMP_PROC_BIND"]  # as users run it
    table(
        "busy: milliseconds a token of SmolLM2-135M.", "busy processes", "one thread", "all threads", "ratio"
    )
    met = True
    for busy in (0, len(CORES) // 2, 2 * len(CORES)):
        one, many = race(busy)
        row(str(busy), f"{one:.1f}", f"{many:.1f}", f"{many / one:.2f}")
        met &= many <= TARGET * one
    return verdict(f"at most {TARGET} times one thread's time", met)

"""`grille train` against transformers. Each arm is a process of its own, so that its peak memory is known."""

import sys
from pathlib import Path

from harness import json_of, rounds, row, table, verdict
from training import Measured, Steps, median_speed, train_grille

SPEED_TARGET = 1.35
MEMORY_TARGET = 0.5
CASES = {
    "42M": (
        Steps(5, 4, 512, 32000),
        {"model.width": 512, "model.layers": 8, "model.heads": 8, "model.ffn": 1376},
    ),
    "5M": (
        Steps(12, 8, 256, 8192),
        {"model.width": 256, "model.layers": 4, "model.heads": 4, "model.ffn": 688},
    ),
}


def train_transformers(case: str, mode: str) -> Measured:
    return Measured(**json_of([sys.executable, Path(__file__).with_name("train_peer.py"), case, mode]))


def measure() -> bool:
    speeds = ["grille", "transformers", "compiled"]
    table("train: tokens a second, and peak MB.", "Llama", *speeds, *(f"{name}, MB" for name in speeds))
    met = True
    for name, case in CASES.items():
        turns = [
            (train_grille(*case), train_transformers(name, "eager"), train_transformers(name, "compiled"))
            for _ in range(rounds())
        ]
        if len({arm.parameters for arm in turns[0]}) > 1:
            raise RuntimeError(f"The models differ in size: {turns[0]}.")
        arms = list(zip(*turns, strict=True))
        ours, *theirs = map(median_speed, arms)
        held, *peers_held = (min(one.megabytes for one in arm) for arm in arms)
        row(
            name,
            f"{ours:,.0f}",
            *(f"{speed:,.0f} ({ours / speed:.2f}x)" for speed in theirs),
            f"{held:,.0f}",
            *(f"{megabytes:,.0f} ({held / megabytes:.3f})" for megabytes in peers_held),
        )
        met &= ours >= SPEED_TARGET * theirs[0] and (name != "42M" or held <= MEMORY_TARGET * peers_held[0])
    return verdict(f"{SPEED_TARGET}x transformers, and {MEMORY_TARGET} of its memory at 42M", met)

"""Whole steps of TRL's DPO and GRPO on the 42M Llama, with and without `share_prefixes`."""

import json
import statistics
import sys
from pathlib import Path

from harness import rounds, row, run, table

TRAINERS = {"dpo": "DPO, 1 pair of answers of 128", "grpo": "GRPO, 8 answers of 64"}
SIDES = ("padded", "shared")


def measure() -> bool:
    """Each run is a process of its own, for its peak memory. There is no target but the same losses."""
    table(
        "sharing_trl: a step of the 42M Llama in fp32 on a prompt of 512, with a reference model.",
        *("trainer", "side", "seconds", "of them generating", "peak MB", "tokens before / after"),
    )
    worker = Path(__file__).with_name("sharing_trl_step.py")
    for trainer, title in TRAINERS.items():
        turns = [[run([sys.executable, worker, trainer, side]) for side in SIDES] for _ in range(rounds())]
        logged = []
        for side, runs in zip(SIDES, zip(*turns, strict=True), strict=True):
            results = [json.loads(each.output.splitlines()[-1]) for each in runs]
            seconds = [statistics.median(each[key] for each in results) for key in ("seconds", "generating")]
            peak = statistics.median(each.megabytes for each in runs)
            row(title, side, *(f"{x:.1f}" for x in seconds), f"{peak:,.0f}", f"{results[0]['saving']:.2f}")
            logged.append(results[0]["measures"])
        for padded, shared in zip(*logged, strict=True):
            if abs(padded - shared) > 1e-3 * max(1, abs(padded)):
                raise RuntimeError(f"{trainer} logs {shared} under sharing, and {padded} without.")
    return True

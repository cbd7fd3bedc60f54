"""`make bench`: grille beside its peers, interleaved in one run. Exits with 1 unless every target is met."""

import argparse
import importlib
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from harness import CORES, ROOT, Skipped, row, start_pytorch, table

# Each is a module with `measure`. Those that read a child's peak memory must not load PyTorch themselves.
WITHOUT_PYTORCH = ["kernel", "planner", "check", "growth", "train", "ranks", "study", "busy"]
WITHOUT_PYTORCH += ["sharing_trl", "long_encoder", "bf16_training", "sft", "few_shot"]
WITH_PYTORCH = ["permutation", "audit", "attention", "shapes", "block_masks", "classify", "tasks", "decode"]
WITH_PYTORCH += ["sharing", "engine_sharing", "encoders", "int8_encoders", "int8_decoder", "int8_accuracy"]
WITH_PYTORCH += ["products", "bf16_attention"]
PARTS = WITHOUT_PYTORCH + WITH_PYTORCH
MET, MISSED, SKIPPED = 0, 3, 4


def run_part(name: str) -> int:
    if name in WITH_PYTORCH:
        start_pytorch()
    try:
        return MET if importlib.import_module(name).measure() else MISSED
    except Skipped as reason:
        print(f"\n{name} is skipped: {reason}.")
        return SKIPPED


def describe_machine() -> str:
    fields = dict(
        re.findall(r"^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    )
    peers = [f"{name} {version(name)}" for name in ("torch", "transformers", "lm-eval", "llama-cpp-python")]
    return ", ".join([*(f"{key} {value}" for key, value in fields.items()), *peers])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--threads", type=int, default=len(CORES))
    parser.add_argument(
        "--rounds", type=int, default=3, help="of the comparisons that take seconds or minutes"
    )
    parser.add_argument(
        "--shared", type=Path, default=os.environ.get("GRILLE_SHARED", ROOT.parent / "shared")
    )
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be 1 or more")
    if arguments.child:
        return run_part(arguments.parts[0])

    os.environ.update(
        OMP_PROC_BIND="true",
        OMP_NUM_THREADS=str(arguments.threads),
        GRILLE_BENCH_ROUNDS=str(arguments.rounds),
        GRILLE_SHARED=str(arguments.shared.resolve()),
    )
    print(f"{arguments.threads} threads, {arguments.rounds} rounds, {describe_machine()}.", flush=True)
    statuses = {
        name: subprocess.run([sys.executable, "-u", __file__, "--child", name]).returncode
        for name in arguments.parts or PARTS
    }
    table("In all:", "part", "targets")
    for name, status in statuses.items():
        row(name, {MET: "met", MISSED: "MISSED", SKIPPED: "SKIPPED"}.get(status, "FAILED"))
    return int(any(statuses.values()))


if __name__ == "__main__":
    sys.exit(main())

"""`make bench`: grille beside its peers, interleaved in one run. Exits with 1 if a target is missed."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BIN = ROOT / "build/release/bin"
PEAK_SHARE_TARGET = 0.70
PARTS = [
    "kernel",
    "planner",
    "growth",
    "train",
    "ranks",
    "permutation",
    "study",
    "check",
    "audit",
    "attention",
    "shapes",
    "classify",
    "eval",
    "decode",
]


def kernel_table(environment: dict[str, str]) -> bool:
    output = subprocess.run(
        [BIN / "bench_attention"], env=environment, check=True, capture_output=True
    ).stdout
    rows = [json.loads(line) for line in output.splitlines()]
    print(f"\nForward attention: 8 heads of 64, length 4,096, fp32, {rows[0]['simd']}, planning included.\n")
    print("| mask | ms | GFLOP/s, visible pairs only | FMA peak | share |\n|---|---|---|---|---|")
    for row in rows:
        rates = f"{row['gflops']:.0f} | {row['peak']:.0f} | {row['gflops'] / row['peak']:.0%}"
        print(f"| {row['mask']} | {1000 * row['seconds']:.1f} | {rates} |")
    causal = next(row for row in rows if row["mask"] == "causal")
    met = bool(causal["gflops"] / causal["peak"] >= PEAK_SHARE_TARGET)
    print(f"\nTarget, causal at {PEAK_SHARE_TARGET:.0%} of peak: {'met' if met else 'MISSED'}.", flush=True)
    return met


def start_pytorch(threads: int) -> None:
    """Other wheels bundle an OpenMP of their own. If one loads first, PyTorch's finds only one core."""
    import torch

    torch.ones(2**20).sum()
    cores = set().union(*(os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")))
    if len(cores) < threads:
        raise SystemExit(f"PyTorch's threads are bound to {len(cores)} of {threads} cores.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=1, help="of classify; each takes minutes")
    parser.add_argument(
        "--shared", type=Path, default=os.environ.get("GRILLE_SHARED", ROOT.parent / "shared")
    )
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")

    # OpenMP reads these as it loads, so the peers are imported afterwards. It then binds this thread to one
    # core, which a child process would inherit; `cores` undoes that.
    cores = os.sched_getaffinity(0)
    os.environ.update(OMP_PROC_BIND="true", OMP_NUM_THREADS=str(arguments.threads))
    print(f"{arguments.threads} threads.", flush=True)
    met = True
    if "kernel" in parts:
        met &= kernel_table(dict(os.environ))
    if "planner" in parts:
        met &= subprocess.run([sys.executable, Path(__file__).with_name("planner.py")]).returncode == 0
    if "growth" in parts:
        from growth import growth_table

        met &= growth_table(BIN / "grille")
    if "train" in parts or "ranks" in parts:
        import train

        met &= "train" not in parts or train.train_table(BIN / "grille", cores)
        if "ranks" in parts:
            train.ranks_table(BIN / "grille", cores)
    start_pytorch(min(arguments.threads, len(cores)))
    if "check" in parts:
        from check import check_table

        met &= check_table()
    if "permutation" in parts:
        from permutation import permutation_table

        met &= permutation_table()
    if "study" in parts:
        from study import study_table

        met &= study_table(BIN / "grille", cores)
    if "audit" in parts:
        from audit import audit_table

        met &= audit_table()
    if "attention" in parts or "shapes" in parts:
        import attention

        met &= "attention" not in parts or attention.mask_table()
        met &= "shapes" not in parts or attention.shape_table()
    if "classify" in parts:
        from classify import classify_table

        met &= classify_table(BIN / "grille", arguments.shared / "data", arguments.rounds, cores)
    if "eval" in parts:
        from evaluate import evaluate_table

        met &= evaluate_table(BIN / "grille", arguments.shared / "data", cores)
    if "decode" in parts:
        from decode import decode_table

        met &= decode_table(BIN / "grille", arguments.shared / "data", max(3, arguments.rounds), cores)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

"""What the parts share: paths, child processes, and how they print. Import it before anything with OpenMP."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BIN = ROOT / "build/release/bin"
GRILLE = BIN / "grille"
# OpenMP binds the thread that loads it to one core, which a child process would inherit.
CORES = os.sched_getaffinity(0)


class Skipped(Exception):
    """A part lacks what it needs."""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float  # its peak, which starts at this process's size


def threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def rounds() -> int:
    return int(os.environ["GRILLE_BENCH_ROUNDS"])


def data_file(name: str) -> Path:
    path = Path(os.environ["GRILLE_SHARED"]) / "data" / name
    if not path.exists():
        raise Skipped(f"there is no {path}")
    return path


def megabytes_of(usage: Any) -> float:
    return float(usage.ru_maxrss * 1024 / 1e6)


def start_pytorch() -> None:
    """Other wheels bundle an OpenMP of their own. If one loads first, PyTorch's finds only one core."""
    import torch

    torch.ones(2**20).sum()
    cores = set().union(*(os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task")))
    if torch.get_num_threads() != threads() or len(cores) < min(threads(), len(CORES)):
        raise RuntimeError(f"PyTorch has {torch.get_num_threads()} threads on {len(cores)} cores.")


def run(
    command: list[Any],
    folder: Path | None = None,
    *,
    keep_output: bool = True,
    environment: dict[str, str] | None = None,
) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=output if keep_output else subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | (environment or {}),
            preexec_fn=lambda: os.sched_setaffinity(0, CORES),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status != 0:
            raise RuntimeError(f"{command[0]} {command[1:2]} failed: {errors.read()[-2000:]}")
        return Finished(output.read(), seconds, megabytes_of(usage))


def race(*arms: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    """Each arm's median time, and its result."""
    seconds: list[list[float]] = [[] for _ in arms]
    results: list[Any] = []
    for _ in range(rounds()):
        results.clear()
        for arm, own in zip(arms, seconds, strict=True):
            time.sleep(0.2)  # until the last arm's threads have stopped spinning
            start = time.perf_counter()
            results.append(arm())
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in seconds], results


def seconds_of(job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def median_ratio(times: list[float], others: list[float]) -> float:
    """Within each round, since the machine's speed wanders."""
    return statistics.median(one / other for one, other in zip(times, others, strict=True))


def json_of(command: list[Any]) -> Any:
    return json.loads(run(command).output)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def verdict(target: str, met: bool) -> bool:
    print(f"\nTarget, {target}: {'met' if met else 'MISSED'}.")
    return met

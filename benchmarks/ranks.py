"""Data-parallel training on one machine. It has no target."""

import shutil

from harness import Skipped, rounds, row, table
from train import CASES
from training import median_speed, train_grille

MPIRUN = (
    "mpirun --allow-run-as-root --mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
)


def measure() -> bool:
    if shutil.which("mpirun") is None:
        raise Skipped("there is no mpirun")
    title = "ranks: tokens a second at one global batch, one thread each, over TCP on loopback."
    table(title, "Llama", "1 rank", "2 ranks", "speed-up")
    for name, case in CASES.items():
        turns = [
            [
                train_grille(*case, f"{MPIRUN} -n {ranks}".split(), {"OMP_NUM_THREADS": "1"})
                for ranks in (1, 2)
            ]
            for _ in range(rounds())
        ]
        one, two = map(median_speed, zip(*turns, strict=True))
        row(name, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}x")
    return True

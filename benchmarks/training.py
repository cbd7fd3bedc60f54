"""The speed of training steps, in grille and in PyTorch."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import GRILLE, run

WARM_UP = 2  # steps


@dataclass(frozen=True)
class Steps:
    count: int
    batch: int
    length: int
    vocab_size: int


@dataclass(frozen=True)
class Measured:
    tokens_per_second: float
    parameters: int
    megabytes: float = 0


def median_speed(runs: Sequence[Measured]) -> float:
    return statistics.median(one.tokens_per_second for one in runs)


def train_grille(
    steps: Steps,
    keys: dict[str, Any],
    launcher: Sequence[str] = (),
    environment: dict[str, str] | None = None,
) -> Measured:
    """On random words. `keys` are the rest of the recipe."""
    keys = keys | {
        "data.train": "text.txt",
        "data.tokenizer": "words",
        "data.length": steps.length,
        "data.cache": "cache",
        "model.vocab_size": steps.vocab_size,
        "train.batch": steps.batch,
        "train.steps": steps.count,
        "train.lr": 1e-4,
    }
    words = [f"w{index}" for index in range(steps.vocab_size - 5)]  # the special tokens need room
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text = random.Random(0).choices(words, k=steps.count * steps.batch * steps.length)
        (folder / "text.txt").write_text(" ".join(text))
        (folder / "r.toml").write_text(
            "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        )
        finished = run(
            [*launcher, GRILLE, "train", "r.toml", "--out", "run", "--json"], folder, environment=environment
        )
        rows = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines()[WARM_UP:])
        speed = statistics.median(row["tokens_per_second"] for row in rows)
    return Measured(speed, json.loads(finished.output)["parameters"], finished.megabytes)


def train_pytorch(steps: Steps, model: Any, loss_of: Callable[[Any], Any]) -> Measured:
    import torch

    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    seconds = []
    for _ in range(steps.count):
        ids = torch.randint(steps.vocab_size, (steps.batch, steps.length))
        start = time.perf_counter()
        loss_of(ids).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - start)
    speed = steps.batch * steps.length / statistics.median(seconds[WARM_UP:])
    return Measured(speed, sum(weight.numel() for weight in model.parameters()))

"""Training in bf16: its final loss beside fp32's, and its speed beside transformers under autocast."""

import statistics
import tempfile
from pathlib import Path

from harness import GRILLE, Skipped, data_file, json_of, rounds, row, table, verdict
from train import CASES, SPEED_TARGET, train_transformers
from training import median_speed, train_grille

from grille import _core

SEEDS = 7
RECIPE = """
model = { width = 64, layers = 2, heads = 2 }
train = { steps = 1200, batch = 8, lr = 3e-3, eval_batches = 100, eval_every = 1200 }
data.length = 128
"""


def final_loss(precision: str, seed: int) -> float:
    keys = {"seed": seed, "train.precision": precision}
    keys |= {"data.train": data_file("text/wiki.test.raw"), "data.valid": data_file("text/wiki.valid.raw")}
    with tempfile.TemporaryDirectory() as folder:
        (recipe := Path(folder, "r.toml")).write_text(RECIPE)
        overrides = [f"--set={key}={value}" for key, value in keys.items()]
        return float(
            json_of([GRILLE, "train", recipe, "--out", Path(folder, "run"), "--json", *overrides])["valid"][
                "loss"
            ]
        )


def measure() -> bool:
    table(
        "bf16_training: the final loss on held-out bytes.", "precision", *(f"seed {n}" for n in range(SEEDS))
    )
    losses = {name: [final_loss(name, seed) for seed in range(SEEDS)] for name in ("f32", "bf16")}
    for name, own in losses.items():
        row(name, *(f"{loss:.4f}" for loss in own))
    shift = abs(statistics.mean(losses["bf16"]) - statistics.mean(losses["f32"]))
    if not verdict("within the seeds' standard deviation", shift <= statistics.stdev(losses["f32"])):
        return False
    if not _core.multiplies_bf16():
        raise Skipped("for its speed, since this processor has no instructions for bf16")
    steps, keys = CASES["42M"]
    turns = [
        (train_grille(steps, keys | {"train.precision": "bf16"}), train_transformers("42M", "autocast"))
        for _ in range(rounds())
    ]
    ours, theirs = map(median_speed, zip(*turns, strict=True))
    table("The 42M Llama, tokens a second.", "grille", "transformers under autocast")
    row(f"{ours:,.0f}", f"{theirs:,.0f} ({ours / theirs:.2f}x)")
    return verdict(f"{SPEED_TARGET}x", ours >= SPEED_TARGET * theirs)

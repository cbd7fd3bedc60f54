"""`studies/leak.toml` against the same two arms in PyTorch."""

import statistics
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from decode import output_of
from torch import nn

TARGET_SECONDS = 1.0
STUDY = Path(__file__).resolve().parents[1] / "studies/leak.toml"


def train_arm(is_causal: bool) -> None:
    tokens, positions = nn.Embedding(2, 24), nn.Embedding(12, 24)
    qkv, head = nn.Linear(24, 72, bias=False), nn.Linear(24, 2, bias=False)
    optimiser = torch.optim.Adam(nn.ModuleList([tokens, positions, qkv, head]).parameters(), 3e-3, fused=True)
    for _ in range(800):
        bits = torch.randint(2, (128, 12))
        q, k, v = qkv(tokens(bits) + positions.weight)[:, None].chunk(3, -1)
        logits = head(F.scaled_dot_product_attention(q, k, v, is_causal=is_causal))[:, 0, :-1]
        F.cross_entropy(logits.flatten(0, 1), bits[:, 1:].flatten()).backward()
        optimiser.step()
        optimiser.zero_grad()


def study_table(program: Path, cores: set[int]) -> bool:
    """grille is timed on its whole command, and PyTorch on training alone."""
    rounds = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            seeds = output_of([program, "compare", STUDY, "--out", folder, "--json"], cores)["seeds"]
        middle = time.perf_counter()
        train_arm(True)
        train_arm(False)
        rounds.append(((middle - start) / len(seeds), time.perf_counter() - middle))
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    met = bool(ours < TARGET_SECONDS)
    print(f"\nstudy: both arms of leak.toml take {ours:.2f} s a seed, and in PyTorch {theirs:.2f} s.")
    print(f"\nTarget, {TARGET_SECONDS} s: {'met' if met else 'MISSED'}.", flush=True)
    return met

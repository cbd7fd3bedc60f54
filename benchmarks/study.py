"""`studies/leak.toml` against the same two arms in PyTorch."""

import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from harness import GRILLE, ROOT, run, threads, verdict

TARGET_SECONDS = 1.0
ROUNDS = 5


def train_arm(is_causal: bool) -> None:
    import torch
    import torch.nn.functional as F
    from torch import nn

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


def start_worker() -> None:
    os.environ.update(OMP_NUM_THREADS="1", OMP_PROC_BIND="false")
    train_arm(True)


def measure() -> bool:
    """Both run their arms side by side, a thread each. grille's time is its whole command's."""
    turns = []
    with ProcessPoolExecutor(threads(), multiprocessing.get_context("spawn"), start_worker) as pool:
        list(pool.map(train_arm, [True] * 2 * threads()))
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                finished = run([GRILLE, "compare", ROOT / "studies/leak.toml", "--out", folder, "--json"])
            seeds = len(json.loads(finished.output)["seeds"])
            start = time.perf_counter()
            list(pool.map(train_arm, [True, False] * seeds))
            turns.append((finished.seconds / seeds, (time.perf_counter() - start) / seeds))
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(f"\nstudy: both arms of leak.toml take {ours:.2f} s a seed, and in PyTorch {theirs:.2f} s.")
    return verdict(f"{TARGET_SECONDS} s", ours < TARGET_SECONDS)

"""A permutation training step against the same two-stream model in PyTorch, with dense masks."""

import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import grille

TARGET = 1.5
WIDTH, LAYERS, HEADS, FFN, VOCABULARY = 128, 3, 4, 512, 400
BATCH = 16
STEPS = {32: 60, 512: 8}
ROUNDS = 3


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.out = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.key_value = nn.Linear(WIDTH, 2 * WIDTH)
        self.ffn = nn.Sequential(nn.Linear(WIDTH, FFN), nn.GELU(), nn.Linear(FFN, WIDTH))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        attended = F.scaled_dot_product_attention(heads_of(self.query(x)), keys, values, mask[:, None])
        x = self.norms[0](x + self.out(attended.transpose(1, 2).flatten(2)))
        return self.norms[1](x + self.ffn(x))


def heads_of(x: Tensor) -> Tensor:
    return x.unflatten(2, (HEADS, -1)).transpose(1, 2)


class TwoStreams(nn.Module):
    """It saves what grille saves: queries for the targets only, shared keys, and no last content layer."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(length, WIDTH)
        self.start = nn.Parameter(torch.zeros(WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))

    def forward(self, ids: Tensor) -> Tensor:
        order = torch.rand(ids.shape).argsort(1)
        ranks, targets = order.argsort(1), order[:, ids.shape[1] // 2 :]
        content_mask = ranks[:, None] <= ranks[:, :, None]
        query_mask = ranks[:, None] < ranks.gather(1, targets)[:, :, None]
        content, queries = self.tokens(ids) + self.positions.weight, self.start + self.positions(targets)
        for layer in self.layers:
            keys, values = map(heads_of, layer.key_value(content).chunk(2, -1))
            queries = layer(queries, keys, values, query_mask)
            if layer is not self.layers[-1]:
                content = layer(content, keys, values, content_mask)
        return F.cross_entropy(queries.flatten(0, 1) @ self.tokens.weight.T, ids.gather(1, targets).flatten())


def pytorch_speed(length: int) -> float:
    model = TwoStreams(length)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    seconds = []
    for _ in range(STEPS[length]):
        ids = torch.randint(VOCABULARY, (BATCH, length))
        start = time.perf_counter()
        model(ids).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - start)
    return BATCH * length / statistics.median(seconds[2:])


def grille_speed(length: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = [f"w{index}" for index in range(VOCABULARY - 5)]
        count = STEPS[length] * BATCH * (length - 2)
        (folder / "text.txt").write_text(" ".join(random.Random(0).choices(words, k=count)))
        (folder / "r.toml").write_text(f"""
            objective = "permutation"
            targets.share = 0.5
            permutation.context = "ordered"
            data = {{ train = "text.txt", tokenizer = "words", length = {length}, cache = "cache" }}
            train = {{ batch = {BATCH}, steps = {STEPS[length]}, lr = 1e-4 }}
            [model]
            family = "gpt2"
            norm_place = "after"
            activation = "gelu"
            width = {WIDTH}
            layers = {LAYERS}
            heads = {HEADS}
            ffn = {FFN}
        """)
        grille.train(folder / "r.toml", folder / "run", progress=False)
        rows = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines()[2:])
        return float(statistics.median(row["tokens_per_second"] for row in rows))


def permutation_table() -> bool:
    print("\npermutation: tokens per second in training.\n")
    print("| length | grille | PyTorch | speed-up |\n|---|---|---|---|")
    met = True
    for length in STEPS:
        rounds = [(grille_speed(length), pytorch_speed(length)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {length} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}x |", flush=True)
        met &= ours >= TARGET * theirs
    print(f"\nTarget, {TARGET}x: {'met' if met else 'MISSED'}.")
    return met

"""A permutation training step against the same two-stream model in PyTorch, with dense masks."""

import torch
import torch.nn.functional as F
from harness import rounds, row, table, verdict
from torch import Tensor, nn
from training import Steps, median_speed, train_grille, train_pytorch

TARGET = 1.5
WIDTH, LAYERS, HEADS, FFN, VOCABULARY = 128, 3, 4, 512, 400
BATCH = 16
STEPS = {32: 60, 512: 8}
RECIPE = {
    "objective": "permutation",
    "targets.share": 0.5,
    "permutation.context": "ordered",
    "model.family": "gpt2",
    "model.norm_place": "after",
    "model.activation": "gelu",
    "model.width": WIDTH,
    "model.layers": LAYERS,
    "model.heads": HEADS,
    "model.ffn": FFN,
}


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


def measure() -> bool:
    table("permutation: tokens a second in training.", "length", "grille", "PyTorch", "speed-up")
    met = True
    for length, count in STEPS.items():
        steps, model = Steps(count, BATCH, length, VOCABULARY), TwoStreams(length)
        turns = [(train_grille(steps, RECIPE), train_pytorch(steps, model, model)) for _ in range(rounds())]
        if turns[0][0].parameters < turns[0][1].parameters:
            raise RuntimeError(f"The peer's model is the larger: {turns[0]}.")
        ours, theirs = map(median_speed, zip(*turns, strict=True))
        row(str(length), f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}x")
        met &= ours >= TARGET * theirs
    return verdict(f"{TARGET}x", met)

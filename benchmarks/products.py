"""The products of the 42M Llama's training step, against PyTorch's, which are MKL's on x86."""

import statistics
import time
import timeit

import torch
from harness import BIN, rounds, row, run, table, verdict

from grille import _core

SHAPES = {
    "attention": (2048, 512, 512),
    "FFN, up": (2048, 512, 1376),
    "FFN, down": (2048, 1376, 512),
    "head, one block": (131, 512, 32000),
}


def pytorch_seconds(tokens: int, inputs: int, outputs: int) -> list[float]:
    x, weight, out = torch.rand(tokens, inputs), torch.rand(outputs, inputs), torch.rand(tokens, outputs)
    d_x, d_weight = torch.zeros_like(x), torch.zeros_like(weight)
    products = (
        lambda: torch.mm(x, weight.T, out=out),
        lambda: torch.mm(out, weight, out=d_x),
        lambda: d_weight.addmm_(out.T, x),
    )
    return [statistics.median(timeit.repeat(product, number=1, repeat=9)) for product in products]


def measure() -> bool:
    title = f"products: GFLOP/s, with MKL's in brackets. The FMA peak is {_core.measure_fma_peak():.0f}."
    table(title, "projection", "forward", "to the input", "to the weight")
    met = True
    for name, shape in SHAPES.items():
        turns = []
        for _ in range(2 * rounds()):
            time.sleep(0.2)  # until PyTorch's threads have stopped spinning
            ours = map(float, run([BIN / "bench_products", *shape]).output.split())
            turns.append([*ours, *pytorch_seconds(*shape)])
        operations = 2e-9 * shape[0] * shape[1] * shape[2]
        speeds = [operations / statistics.median(own) for own in zip(*turns, strict=True)]
        row(name, *(f"{speeds[at]:.0f} ({speeds[at + 3]:.0f})" for at in range(3)))
        met &= all(speeds[at] >= speeds[at + 3] for at in range(3))
    return verdict("no slower than MKL", met)

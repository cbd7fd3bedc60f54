"""The time that `check` takes on a long sequence and a deep stack."""

import time
from typing import Any

import numpy as np
from harness import row, table, verdict

from grille import check, masks

LENGTH, LAYERS, SECONDS = 32768, 32, 2


def measure() -> bool:
    lengths = [512] * 64
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "window(256)": ("window(256)", {}),
        "64 documents, causal": (masks.documents(lengths, "causal"), {}),
        "dilated(2)": ("dilated(2)", {}),
        "neighborhood([128, 256], [7, 7])": ("neighborhood([128, 256], [7, 7])", {}),
        "window(128) and chunks(512) in turn": (["window(128)", "chunks(512)"], {}),
        "random order, two streams": (
            masks.order(np.random.default_rng(0).permutation(LENGTH)),
            {"objective": "permutation"},
        ),
    }
    table(f"check: {LENGTH:,} tokens, {LAYERS} layers, with documents and pads.", "mask", "s")
    slowest = 0.0
    for name, (mask, options) in cases.items():
        start = time.perf_counter()
        check(mask, LENGTH, LAYERS, documents=lengths, padding=np.arange(LENGTH) < LENGTH - 100, **options)
        seconds = time.perf_counter() - start
        slowest = max(slowest, seconds)
        row(name, f"{seconds:.2f}")
    return verdict(f"under {SECONDS} s", slowest < SECONDS)

"""The time that `check` takes on a long sequence and a deep stack."""

import time
from typing import Any

import numpy as np

from grille import check, masks

LENGTH, LAYERS, SECONDS = 32768, 32, 2


def check_table() -> bool:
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
    print(f"\ncheck: {LENGTH:,} tokens, {LAYERS} layers, with documents and pads.\n\n| mask | s |\n|---|---|")
    slowest = 0.0
    for name, (mask, options) in cases.items():
        start = time.perf_counter()
        check(mask, LENGTH, LAYERS, documents=lengths, padding=np.arange(LENGTH) < LENGTH - 100, **options)
        seconds = time.perf_counter() - start
        slowest = max(slowest, seconds)
        print(f"| {name} | {seconds:.2f} |")
    print(f"\nTarget, under {SECONDS} s: {'met' if slowest < SECONDS else 'MISSED'}.", flush=True)
    return slowest < SECONDS

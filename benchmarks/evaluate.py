"""`grille eval` against lm-evaluation-harness on transformers: GPT-2 on ARC-Easy."""

import json
import time
from pathlib import Path

from decode import output_of
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

TARGET = 3.0
MODEL = "openai-community/gpt2"
ITEMS = 160
BATCH_SIZES = (8, 16, 32, 64)


def evaluate_table(program: Path, data: Path, cores: set[int]) -> bool:
    """The harness is timed on its scoring alone, and grille on its whole command."""
    path = data / "tasks/arc_easy.jsonl"
    if not path.exists():
        print(f"\neval: skipped, for lack of {path}.")
        return True
    rows = [json.loads(line) for line in path.read_text().splitlines()[:ITEMS]]
    pairs = [(f"{row['query']}\nAnswer:", f" {choice}") for row in rows for choice in row["choices"]]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    print(f"\neval: GPT-2 on the first {ITEMS} items of ARC-Easy.\n")
    print("| lm-eval's batch | lm-eval | grille |\n|---|---|---|")
    times = []
    for batch_size in BATCH_SIZES:
        peer = HFLM(MODEL, device="cpu", dtype="float32", batch_size=batch_size)
        start = time.perf_counter()
        theirs = [score for score, _ in peer.loglikelihood(requests, disable_tqdm=True)]
        middle = time.perf_counter()
        result = output_of(
            [program, "eval", "--model", MODEL, "--task", "arc", "--data", path, "--limit", ITEMS, "--json"],
            cores,
        )
        times.append((middle - start, time.perf_counter() - middle))
        ours = [score for item in result["items"] for score in item["scores"]]
        if max(abs(one - other) for one, other in zip(ours, theirs, strict=True)) > 2e-3:
            raise SystemExit("eval: grille and lm-eval give different scores.")
        print(f"| {batch_size} | {times[-1][0]:.1f} s | {times[-1][1]:.1f} s |", flush=True)
    best, beside_it = min(times)
    met = best >= TARGET * beside_it
    print(f"\nTarget, {TARGET}x its best: {best / beside_it:.1f}x, {'met' if met else 'MISSED'}.")
    return met

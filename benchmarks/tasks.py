"""`grille eval` against lm-evaluation-harness on transformers: GPT-2 on ARC-Easy."""

import json
import statistics
import time

import torch
import transformers
from harness import GRILLE, data_file, row, run, table, verdict
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from models import with_onednn

TARGET = 3.0
MODEL = "openai-community/gpt2"
ITEMS = 160
BATCH_SIZES = (4, 16, 64)


def measure() -> bool:
    """The harness is timed on its scoring alone, and grille on its whole command."""
    path = data_file("tasks/arc_easy.jsonl")
    items = [json.loads(line) for line in path.read_text().splitlines()[:ITEMS]]
    pairs = [(f"{item['query']}\nAnswer:", f" {choice}") for item in items for choice in item["choices"]]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    peers = [model, with_onednn(model)]
    command = [GRILLE, "eval", "--model", MODEL, "--task", "arc", "--data", path, "--limit", ITEMS, "--json"]
    title = f"tasks: GPT-2 on the first {ITEMS} items of ARC-Easy, in seconds."
    table(title, "lm-eval's batch", "grille", "lm-eval", "lm-eval on oneDNN")
    times = []
    for batch_size in BATCH_SIZES:
        finished = run(command)
        ours = [score for item in json.loads(finished.output)["items"] for score in item["scores"]]
        times.append([finished.seconds])
        for peer in peers:
            harness = HFLM(peer, tokenizer=MODEL, batch_size=batch_size)
            harness.loglikelihood(requests[:4], disable_tqdm=True)
            start = time.perf_counter()
            theirs = [score for score, _ in harness.loglikelihood(requests, disable_tqdm=True)]
            times[-1].append(time.perf_counter() - start)
            torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-3)
        row(str(batch_size), *(f"{seconds:.1f}" for seconds in times[-1]))
    own, *others = zip(*times, strict=True)
    stock, tuned = (min(seconds) / statistics.median(own) for seconds in others)
    print(f"\nAgainst the best batch size, that is {stock:.1f}x, and {tuned:.1f}x on oneDNN.")
    return verdict(f"{TARGET}x lm-eval", stock >= TARGET)

"""`grille classify` against transformers, on a 42M Llama with random weights."""

import copy
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers

TARGET = 1.7
BATCH = 10
QUESTIONS = {"sst": "awful, bad, average, good, or excellent", "cfimdb": "bad or good"}

Scores = list[list[float]]


@dataclass
class Task:
    rows: Path
    labels: Path
    template: str


def save_model(folder: Path, data: Path) -> Any:
    config = transformers.LlamaConfig(
        hidden_size=512,
        num_hidden_layers=8,
        num_attention_heads=8,
        intermediate_size=1376,
        max_position_embeddings=1024,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config).eval()
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    shutil.copy(data / "llama2-tokenizer/tokenizer.model", folder)
    return model


def with_onednn(model: Any) -> Any:
    """PyTorch's default products go through MKL, which leaves some of an AMD processor unused."""

    def forward(weight: Any, x: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")

    tuned = copy.deepcopy(model)
    for module in tuned.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = partial(
                forward, torch.ops.mkldnn._reorder_linear_weight(module.weight.detach(), 1024)
            )
    return tuned


def run_transformers(model: Any, tokenizer: Any, task: Task) -> Scores:
    """One pass for each padded batch, which scores each label's first token only."""
    texts = [line.split("|||", 1)[1].strip() for line in task.rows.read_text().splitlines()]
    rows = tokenizer.encode([task.template.replace("{text}", text) for text in texts], add_bos=True)
    labels = [ids[0] for ids in tokenizer.encode(json.loads(task.labels.read_text()))]
    scores: Scores = []
    with torch.inference_mode():
        for first in range(0, len(rows), BATCH):
            batch = rows[first : first + BATCH]
            width = max(map(len, batch))
            keep = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in batch])
            logits = model(
                input_ids=torch.tensor([[tokenizer.eos_id()] * (width - len(row)) + row for row in batch]),
                attention_mask=keep,
                position_ids=(keep.cumsum(1) - 1).clamp(min=0),
                use_cache=False,
                logits_to_keep=1,
            ).logits
            scores += logits[:, -1].log_softmax(-1)[:, labels].tolist()
    return scores


def run_grille(program: Path, folder: Path, task: Task, cores: set[int]) -> Scores:
    """The whole command: starting, loading the model and writing the result are timed too."""
    command = [program, "classify", "--model", folder, "--data", task.rows, "--labels", task.labels]
    output = subprocess.run(
        [*map(str, command), "--template", task.template, "--json"],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    scores: Scores = json.loads(output.stdout)["scores"]
    return scores


def race(arms: list[Callable[[], Scores]], rounds: int, compared: int) -> list[float]:
    """Each arm's median time. All must give the same scores for label number `compared`."""
    times: list[list[float]] = [[] for _ in arms]
    for _ in range(rounds):
        results = []
        for arm, own in zip(arms, times, strict=True):
            start = time.perf_counter()
            results.append(torch.tensor(arm())[:, compared])
            own.append(time.perf_counter() - start)
        if any((result - results[0]).abs().max() > 1e-3 for result in results):
            raise SystemExit("classify: grille and transformers give different scores.")
    return [statistics.median(own) for own in times]


def classify_table(program: Path, data: Path, rounds: int, cores: set[int]) -> bool:
    if not data.is_dir():
        print(f"\nclassify: skipped, for lack of the public data in {data}.")
        return True
    print(f"\nclassify: a 42M Llama, torch {torch.__version__}, transformers {transformers.__version__}.\n")
    print("| data | grille | transformers | speed-up | transformers on oneDNN | speed-up |")
    print("|---|---|---|---|---|---|")
    least = {"transformers": float("inf"), "transformers on oneDNN": float("inf")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = save_model(folder, data)
        peers = [model, with_onednn(model)]
        tokenizer = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        for dataset, question in QUESTIONS.items():
            task = Task(
                data / f"reviews/{dataset}-dev.txt",
                data / f"reviews/{dataset}-label-mapping.json",
                f"{{text}} Is this movie {question}? This movie is",
            )
            arms: list[Callable[[], Scores]] = [partial(run_grille, program, folder, task, cores)]
            arms += [partial(run_transformers, peer, tokenizer, task) for peer in peers]
            ours, stock, tuned = race(arms, rounds, json.loads(task.labels.read_text()).index("good"))
            theirs = " | ".join(f"{seconds:.1f} s | {seconds / ours:.2f}x" for seconds in (stock, tuned))
            print(f"| {dataset} dev | {ours:.1f} s | {theirs} |", flush=True)
            least = {
                peer: min(least[peer], seconds / ours)
                for peer, seconds in zip(least, (stock, tuned), strict=True)
            }
    print()
    for peer, speed_up in least.items():
        print(f"Target, {TARGET}x {peer}: {'met' if speed_up >= TARGET else 'MISSED'}.")
    return min(least.values()) >= TARGET

"""`grille classify` against transformers, on a 42M Llama with random weights."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from harness import GRILLE, data_file, json_of, rounds, row, table, verdict
from models import save_llama_42m, with_onednn

TARGETS = {"transformers": 1.7, "on oneDNN": 1.7, "on oneDNN, sorted by length": 1.0}
BATCH = 10
QUESTIONS = {"sst": "awful, bad, average, good, or excellent", "cfimdb": "bad or good"}

Scores = list[list[float]]


@dataclass
class Task:
    rows: Path
    labels: Path
    template: str


def run_transformers(
    model: Any, tokenizer: Any, task: Task, sort: bool = False, limit: int | None = None
) -> Scores:
    """One pass for each padded batch, which scores each label's first token only."""
    texts = [line.split("|||", 1)[1].strip() for line in task.rows.read_text().splitlines()[:limit]]
    rows = tokenizer.encode([task.template.replace("{text}", text) for text in texts], add_bos=True)
    labels = [ids[0] for ids in tokenizer.encode(json.loads(task.labels.read_text()))]
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]) if sort else index)
    scores = torch.empty(len(rows), len(labels))
    with torch.inference_mode():
        for first in range(0, len(rows), BATCH):
            chosen = order[first : first + BATCH]
            batch = [rows[index] for index in chosen]
            width = max(map(len, batch))
            keep = torch.tensor([[0] * (width - len(ids)) + [1] * len(ids) for ids in batch])
            logits = model(
                input_ids=torch.tensor([[tokenizer.eos_id()] * (width - len(ids)) + ids for ids in batch]),
                attention_mask=keep,
                position_ids=(keep.cumsum(1) - 1).clamp(min=0),
                use_cache=False,
                logits_to_keep=1,
            ).logits
            scores[chosen] = logits[:, -1].log_softmax(-1)[:, labels]
    return list(scores.tolist())


def run_grille(folder: Path, task: Task) -> Scores:
    """The whole command: starting, loading the model and writing the result are timed too."""
    command = [GRILLE, "classify", "--model", folder, "--data", task.rows, "--labels", task.labels]
    return list(json_of([*command, "--template", task.template, "--json"])["scores"])


def race(arms: list[Callable[[], Scores]], compared: list[int]) -> list[float]:
    """Each arm's median time. All must give the same scores for the labels in `compared`."""
    times: list[list[float]] = [[] for _ in arms]
    for _ in range(rounds()):
        results = []
        for arm, own in zip(arms, times, strict=True):
            start = time.perf_counter()
            results.append(torch.tensor(arm())[:, compared])
            own.append(time.perf_counter() - start)
            torch.testing.assert_close(results[-1], results[0], rtol=0, atol=1e-3)
    return [statistics.median(own) for own in times]


def measure() -> bool:
    speed_ups = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = save_llama_42m(folder)
        tuned = with_onednn(model)
        tokenizer = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        table("classify: a 42M Llama, in seconds.", "data", "grille", *TARGETS)
        for dataset, question in QUESTIONS.items():
            task = Task(
                data_file(f"reviews/{dataset}-dev.txt"),
                data_file(f"reviews/{dataset}-label-mapping.json"),
                f"{{text}} Is this movie {question}? This movie is",
            )
            peers = [
                partial(run_transformers, peer, tokenizer, task, sort)
                for peer, sort in ((model, False), (tuned, False), (tuned, True))
            ]
            for peer in peers:
                peer(limit=BATCH)
            labels = tokenizer.encode(json.loads(task.labels.read_text()))
            one_token = [index for index, ids in enumerate(labels) if len(ids) == 1]
            ours, *theirs = race([partial(run_grille, folder, task), *peers], one_token)
            row(
                f"{dataset} dev",
                f"{ours:.1f}",
                *(f"{seconds:.1f} ({seconds / ours:.2f}x)" for seconds in theirs),
            )
            speed_ups.append([seconds / ours for seconds in theirs])
    least = map(min, zip(*speed_ups, strict=True))
    verdicts = [
        verdict(f"{target}x {peer}", speed_up >= target)
        for (peer, target), speed_up in zip(TARGETS.items(), least, strict=True)
    ]
    return all(verdicts)

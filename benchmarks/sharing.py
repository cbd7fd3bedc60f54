"""`share_prefixes` against padded `sdpa`: the 42M Llama forward and backward, with a loss on answers."""

import copy
import statistics
import time
from typing import Any

import torch
from harness import median_ratio, rounds, row, table, verdict
from models import llama_42m

from grille.transformers import savings, share_prefixes

TARGET = 0.85  # of tokens before / after
SLOWEST = 1.03  # with nothing to share
PROMPT = 512
JOBS = [(8, 64), (2, 128)]  # answers, and their length


def batch_of(answers: int, length: int, shared: bool = True) -> dict[str, Any]:
    ids = torch.randint(32000, (answers, PROMPT + length), generator=torch.Generator().manual_seed(0))
    if shared:
        ids[:, :PROMPT] = ids[0, :PROMPT]
    labels = ids.clone()
    labels[:, :PROMPT] = -100
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": labels, "use_cache": False}


def by_labels(model: Any, batch: dict[str, Any]) -> Any:
    return model(**batch).loss


def by_kept_logits(model: Any, batch: dict[str, Any]) -> Any:
    """The head runs on the answers alone, on both sides."""
    targets = batch["labels"][:, PROMPT:]
    logits = model(**batch | {"labels": None}, logits_to_keep=targets.shape[1] + 1).logits[:, :-1]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def race(models: list[Any], loss_of: Any, batch: dict[str, Any], turns: int) -> list[list[float]]:
    """Seconds for each model in each turn. The order alternates, and all must give the first's gradients."""
    seconds: list[list[float]] = [[] for _ in models]
    for turn in range(turns):
        for index in sorted(range(len(models)), reverse=turn % 2 == 1):
            models[index].zero_grad()
            start = time.perf_counter()
            loss_of(models[index], batch).backward()
            seconds[index].append(time.perf_counter() - start)
    for model in models[1:]:
        for got, expected in zip(model.parameters(), models[0].parameters(), strict=True):
            if (got.grad - expected.grad).norm() > 1e-3 * expected.grad.norm():
                raise RuntimeError("The gradients differ under sharing.")
    return seconds


def cells(padded: list[float], shared: list[list[float]]) -> list[str]:
    faster = [f"{statistics.median(own):.2f} ({median_ratio(padded, own):.2f}x)" for own in shared]
    return [f"{statistics.median(padded):.2f}", *faster]


def measure() -> bool:
    models = [llama_42m().train()]
    for back_end in ("grille", "sdpa"):
        models.append(copy.deepcopy(models[0]))
        models[-1].set_attn_implementation(back_end)
        share_prefixes(models[-1])
    race(models, by_labels, batch_of(2, 8), 1)
    table(
        f"sharing: forward and backward of the 42M Llama on answers to a prompt of {PROMPT}, in seconds.",
        *("answers", "loss from", "tokens before / after", "padded sdpa", "shared, grille", "shared, sdpa"),
    )
    is_fast = True
    for loss_of, name in ((by_labels, "labels"), (by_kept_logits, "logits_to_keep")):
        for answers, length in JOBS:
            savings(models[1], reset=True)
            padded, *shared = race(models, loss_of, batch_of(answers, length), rounds())
            saving = savings(models[1]).saving
            row(f"{answers} of {length}", name, f"{saving:.2f}", *cells(padded, shared))
            is_fast &= loss_of is not by_labels or median_ratio(padded, shared[0]) >= TARGET * saving
    is_cheap = True
    for (answers, length), turns in zip(JOBS, (rounds(), 3 * rounds()), strict=True):
        padded, *shared = race(models, by_labels, batch_of(answers, length, shared=False), turns)
        row(f"{answers} of {length}, unlike prompts", "labels", "1.00", *cells(padded, shared))
        is_cheap &= all(median_ratio(own, padded) <= SLOWEST for own in shared)
    is_fast = verdict(f"{TARGET} of tokens before / after, with labels on the grille back end", is_fast)
    return verdict(f"at most {SLOWEST - 1:.0%} slower with nothing to share", is_cheap) and is_fast

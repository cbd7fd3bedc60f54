"""Shared prefixes in the engine: packing, few-shot `classify`, lm-eval, and samples of one prompt."""

import copy
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import torch
import transformers
from harness import data_file, race, row, table, verdict
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from models import save_llama_42m, with_onednn

import grille
from grille.lm_eval import GrilleLM

LABELS = ["awful", "bad", "average", "good", "excellent"]
TEMPLATE = "Review: {text}\nThe movie is"
ARC_MODEL, ARC_ITEMS = "openai-community/gpt2", 40


def measure_packing() -> bool:
    rng = np.random.default_rng(0)

    def answers(prompts: int, length: int, each: int, new: int) -> list[list[int]]:
        starts = rng.integers(0, 32000, (prompts, length)).tolist()
        return [start + rng.integers(0, 32000, new).tolist() for start in starts for _ in range(each)]

    cases = {
        "8 answers of 64 to prompts of 512": answers(218, 512, 8, 64),
        "1,000 texts with nothing in common": answers(1000, 1000, 1, 0),
        "50,000 texts of 20 tokens, out of 2": rng.integers(0, 2, (50_000, 20)).tolist(),
    }
    table("pack: a million tokens in Python lists, with the mask.", "sequences", "ms")
    seconds, _ = race(*(partial(lambda rows: grille.pack(rows).mask, rows) for rows in cases.values()))
    for name, own in zip(cases, seconds, strict=True):
        row(name, f"{own * 1000:.0f}")
    return verdict("0.2 s", max(seconds) < 0.2)


def with_prefix_cache(model: Any, rows: list[list[int]], labels: list[int]) -> Any:
    """Runs the common start once, and then batches of 10 rows of like length on copies of its cache."""
    shared = next(at for at, tokens in enumerate(zip(*rows, strict=False)) if len(set(tokens)) > 1)
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    scores = torch.empty(len(rows), len(labels))
    with torch.inference_mode():
        start = model(torch.tensor([rows[0][:shared]]), logits_to_keep=1).past_key_values
        for first in range(0, len(rows), 10):
            chosen = order[first : first + 10]
            rests = [torch.tensor(rows[index][shared:]) for index in chosen]
            cache = copy.deepcopy(start)
            cache.batch_repeat_interleave(len(chosen))
            ids = torch.nn.utils.rnn.pad_sequence(rests, batch_first=True)
            states = model.model(ids, past_key_values=cache).last_hidden_state
            last = states[range(len(chosen)), [len(rest) - 1 for rest in rests]]
            scores[chosen] = model.lm_head(last).log_softmax(-1)[:, labels]
    return scores.numpy()


def measure_classify(folder: Path, peer: Any) -> bool:
    def lines(name: str, count: int) -> list[list[str]]:
        return [line.split(" ||| ") for line in data_file(name).read_text().splitlines()[:count]]

    shots = "".join(
        f"{TEMPLATE.format(text=text)} {LABELS[int(label)]}\n\n"
        for label, text in lines("reviews/sst-train.txt", 8)
    )
    texts = [text for _, text in lines("reviews/sst-dev.txt", 100)]
    tokenizer = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    rows = tokenizer.encode([shots + TEMPLATE.format(text=text) for text in texts], add_bos=True)
    labels = tokenizer.encode(LABELS)
    model = grille.Model(folder)
    (zero, eight, stock, tuned), results = race(
        *(partial(model.classify, texts, LABELS, start + TEMPLATE) for start in ("", shots)),
        *(
            partial(with_prefix_cache, own, rows, [ids[0] for ids in labels])
            for own in (peer, with_onednn(peer))
        ),
    )
    whole = [len(ids) == 1 for ids in labels]
    np.testing.assert_allclose(results[1].scores[:, whole], results[2][:, whole], rtol=0, atol=1e-3)
    title = f"classify: 100 SST rows after {len(tokenizer.encode(shots))} tokens of examples, in seconds."
    table(title, "zero-shot", "8-shot", "transformers with a prefix cache", "on oneDNN")
    row(
        f"{zero:.2f}",
        f"{eight:.2f} ({eight / zero:.2f}x)",
        *(f"{own:.2f} ({own / eight:.2f}x)" for own in (stock, tuned)),
    )
    return all([verdict("1.3x zero-shot", eight <= 1.3 * zero), verdict("ahead", eight < min(stock, tuned))])


def measure_samples(folder: Path) -> bool:
    prompt = np.random.default_rng(0).integers(3, 32000, 512).tolist()
    generate = partial(grille.Model(folder).generate, [prompt], max_tokens=64, ignore_eos=True)
    (together, apart), results = race(
        partial(generate, samples=8, seed=0), lambda: [generate(seed=seed)[0] for seed in range(8)]
    )
    if results[0] != results[1]:
        raise AssertionError("The samples are not those of the separate calls.")
    table("generate: 8 samples of 64 tokens from a prompt of 512, in seconds.", "samples=8", "8 calls")
    row(f"{together:.2f}", f"{apart:.2f} ({apart / together:.1f}x)")
    return verdict("3x", apart >= 3 * together)


def measure_harness() -> bool:
    items = [json.loads(line) for line in data_file("tasks/arc_easy.jsonl").read_text().splitlines()]
    shots = "".join(f"{item['query']}\nAnswer: {item['choices'][item['gold']]}\n\n" for item in items[-5:])
    pairs = [
        (f"{shots}{item['query']}\nAnswer:", f" {choice}")
        for item in items[:ARC_ITEMS]
        for choice in item["choices"]
    ]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    peer = transformers.AutoModelForCausalLM.from_pretrained(ARC_MODEL, dtype=torch.float32)
    arms = [
        GrilleLM(ARC_MODEL),
        *(HFLM(own, tokenizer=ARC_MODEL, batch_size=4) for own in (peer, with_onednn(peer))),
    ]
    for arm in arms:
        arm.loglikelihood(requests[:4], disable_tqdm=True)
    (ours, stock, tuned), results = race(
        *(partial(arm.loglikelihood, requests, disable_tqdm=True) for arm in arms)
    )
    np.testing.assert_allclose(results[0], results[1], rtol=0, atol=2e-3)
    table(
        f"lm-eval: GPT-2 on {ARC_ITEMS} items of ARC-Easy, 5-shot, in seconds.",
        "GrilleLM",
        "HFLM",
        "on oneDNN",
    )
    row(f"{ours:.2f}", *(f"{own:.1f} ({own / ours:.1f}x)" for own in (stock, tuned)))
    return verdict("10x HFLM", stock >= 10 * ours)


def measure() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peer = save_llama_42m(folder)
        return all(
            [measure_packing(), measure_classify(folder, peer), measure_samples(folder), measure_harness()]
        )

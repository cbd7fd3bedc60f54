"""What int8 does to predictions and to perplexity."""

import numpy as np
from encoders import reviews
from harness import data_file, row, table, verdict

import grille

CLASSIFIER, TAGGER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "dslim/bert-base-NER"
DECODERS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def both(name: str) -> list[grille.Model]:
    return [grille.Model(name, precision=precision) for precision in ("f32", "int8")]


def measure() -> bool:
    text = data_file("text/wiki.valid.raw").read_text(encoding="utf-8")
    paragraphs = [line for line in text.splitlines() if len(line) > 200][::30][:50]
    labels = [np.array(model.classify(reviews("sst-dev")).predictions) for model in both(CLASSIFIER)]
    tags = [np.concatenate([own.predictions for own in model.tag(paragraphs)]) for model in both(TAGGER)]
    named = (tags[0] != 0) | (tags[1] != 0)
    table("int8 against fp32", "predictions", "count", "the same")
    shares = []
    for name, (exact, rounded) in {
        "SST-2": labels,
        "NER": tags,
        "NER, other than O": [own[named] for own in tags],
    }.items():
        shares.append((exact == rounded).mean())
        row(name, f"{len(exact):,}", f"{shares[-1]:.2%}")
    table("Perplexity on the start of WikiText-2's validation set", "model", "tokens", "fp32", "int8")
    rises = []
    for name in DECODERS:
        exact, rounded = (
            model.evaluate("perplexity", {"text": [text[:64_000]]}, length=512) for model in both(name)
        )
        rises.append(rounded["perplexity"] / exact["perplexity"] - 1)
        row(
            name,
            f"{exact['tokens']:,}",
            f"{exact['perplexity']:.2f}",
            f"{rounded['perplexity']:.2f} ({rises[-1]:+.2%})",
        )
    return verdict("99% the same", min(shares[:2]) >= 0.99) & verdict(
        "perplexity within 1%", max(rises) <= 0.01
    )

"""The token that a causal classifier reads, against transformers."""

import json

import numpy as np
import peft
import pytest
import torch
from runs import metrics, write_labelled, write_recipe
from safetensors import safe_open
from safetensors.torch import save_file
from saved_models import EOS, edit_json, label_scores, save_model, small_tokenizer
from transformers import AutoModelForSequenceClassification as Classifier

import grille as library

TEXTS = ["the cat sat", "a dog ran far on a mat", "cat", "cat cat", ""]
ADDS_EOS = "<s> $A </s>"


def save_classifier(folder, family, template, pad):
    save_model(folder, family, template, pad_token_id=pad)
    torch.manual_seed(0)
    model = Classifier.from_pretrained(folder, num_labels=3)
    model.score.weight.data.normal_()
    model.save_pretrained(folder / "classifier")
    small_tokenizer(template).save_pretrained(folder / "classifier")
    return model, folder / "classifier"


def scores_of(folder, **options):
    return library.Model(folder).classify(TEXTS, **options).scores


@pytest.mark.parametrize(
    ("family", "template", "pad"),
    [
        ("llama", ADDS_EOS, EOS),
        ("llama", ADDS_EOS, None),
        ("llama", ADDS_EOS, 0),
        ("gpt2", "$A </s> </s>", EOS),
        ("bloom", ADDS_EOS, EOS),
        ("qwen3", "</s> $A", EOS),
        ("mistral", "<s> $A", "cat"),
    ],
)
def test_an_imported_head_reads_the_last_token_that_is_no_pad(family, template, pad, tmp_path):
    pad = small_tokenizer()("cat").input_ids[-1] if pad == "cat" else pad
    model, folder = save_classifier(tmp_path, family, template, pad)
    expected = label_scores(model, folder, TEXTS)
    for options in ({}, {"padding": "masked"}, {"padding": "masked", "pad_side": "left"}):
        assert np.abs(scores_of(folder, **options) - expected).max() < 1e-4


def recipe_in(folder, start, **more):
    keys = {"objective": "classify", "model.from": start, "train.steps": 4, "train.lr": 0.01}
    rows = write_labelled(folder / "rows.txt", ("LABEL_0", "LABEL_1"))
    return write_recipe(folder, keys | {"data.train": rows, "data.valid": rows} | more)


def opened(run):
    if (run / "config.json").exists():
        return Classifier.from_pretrained(run)
    return peft.AutoPeftModelForSequenceClassification.from_pretrained(run)


@pytest.mark.parametrize("rank", [None, 2])
def test_a_trained_head_learns_on_the_token_that_transformers_reads(rank, grille, tmp_path):
    save_model(tmp_path / "base", template=ADDS_EOS, pad_token_id=EOS)
    run = tmp_path / "run"
    best = grille.json("train", recipe_in(tmp_path, "base", **{"lora.rank": rank}), "--out", run)["best"]
    model = opened(run).eval()
    batch = small_tokenizer(ADDS_EOS)(TEXTS, padding=True, return_tensors="pt")
    assert np.abs(scores_of(run) - model(**batch).logits.log_softmax(-1).detach().numpy()).max() < 1e-4
    rows = [line.split(" ||| ") for line in (tmp_path / "rows.txt").read_text().splitlines()]
    scores = label_scores(model, run, [text for _, text in rows])
    loss = -np.mean([own[int(label[-1])] for own, (label, _) in zip(scores, rows, strict=True)])
    assert best["loss"] == pytest.approx(loss, abs=1e-4)

    # Version 0.1.0 wrote the same files without this key, and its heads read the very last token.
    edit_json(run / ("labels.json" if rank else "config.json"), "skips_pads")
    model.config.pad_token_id = None
    assert np.abs(scores_of(run) - label_scores(model, run, TEXTS)).max() < 1e-4


def test_a_head_that_learned_on_the_last_token_is_fine_tuned_on_it(grille, tmp_path):
    _, folder = save_classifier(tmp_path, "llama", ADDS_EOS, None)
    losses = []
    for pad in (EOS, None):
        edit_json(folder / "config.json", "transformers_version", pad_token_id=pad)
        run = tmp_path / f"run {pad}"
        grille.ok("train", recipe_in(tmp_path, str(folder)), "--out", run)
        assert np.abs(scores_of(run) - label_scores(opened(run), run, TEXTS)).max() < 1e-4
        losses.append(metrics(run))
    assert losses[0] == losses[1]


def test_a_run_resumes_on_the_token_that_it_began_on(grille, tmp_path):
    save_model(tmp_path / "base", template=ADDS_EOS, pad_token_id=EOS)
    recipe = recipe_in(tmp_path, "base", **{"train.schedule": "constant", "train.keep": "last"})
    for name in ("new", "old"):
        grille.ok("train", recipe, "--out", tmp_path / name, "--set", "train.steps=2")
    path = tmp_path / "old/checkpoint.safetensors"
    with safe_open(path, "pt") as file:
        state = json.loads(file.metadata()["grille"])
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    del state["skips_pads"]
    save_file(tensors, path, {"grille": json.dumps(state)})
    for name, pad in (("new", EOS), ("old", None)):
        run = tmp_path / name
        for steps in (3, 4):
            grille.ok("train", recipe, "--out", run, "--resume", "--set", f"train.steps={steps}")
        assert opened(run).config.pad_token_id == pad
        assert np.abs(scores_of(run) - label_scores(opened(run), run, TEXTS)).max() < 1e-4
    assert metrics(tmp_path / "new")[2] != metrics(tmp_path / "old")[2]

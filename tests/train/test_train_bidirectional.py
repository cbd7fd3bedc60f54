"""The objectives `masked` and `permutation`, and fine-tuning what they make."""

import shutil

import pytest
import torch
import transformers
from runs import metrics, same_bits, sentences, small_recipe, write_recipe, write_rows

import grille as library

CYCLE = ["one", "two", "three", "four", "five", "six", "seven"]


@pytest.mark.parametrize(
    "keys",
    [
        {"objective": "masked", "model.family": "bert"},
        {"objective": "masked", "model.family": "llama", "targets.spans": True},
        {
            "objective": "permutation",
            "model.family": "xlnet",
            "permutation.memory": 5,
            "permutation.orders": 2,
        },
        {"objective": "permutation", "permutation.context": "ordered", "permutation.query_reads": "final"},
    ],
    ids=lambda keys: " ".join(map(str, keys.values())),
)
def test_a_model_learns_to_fill_passes_its_audit_and_becomes_a_classifier(keys, grille, tmp_path):
    rows = [{"text": " ".join((CYCLE * 4)[start % 7 :][: 9 + start % 12])} for start in range(84)]
    keys = keys | {"data.train": write_rows(tmp_path / "cycle.jsonl", rows), "data.tokenizer": "words"}
    keys |= {"data.length": 16, "train.steps": 700, "train.batch": 8, "train.lr": 5e-3, "targets.share": 0.25}
    run = tmp_path / "run"
    grille.ok("train", small_recipe(tmp_path, keys | {"model.init_std": 0.1}), "--out", run)
    filled = grille.json(
        "fill", "--model", run, "--text", "three four [MASK] six seven one [MASK] three four"
    )
    assert [blank[0]["token"].strip() for blank in filled["blanks"]] == ["five", "two"]
    assert (
        grille.json("eval", "--model", run, "--task", "cloze", "--data", tmp_path / "cycle.jsonl")["top1"]
        > 0.9
    )
    audit = grille.json("audit", "--model", run)
    probed = " ".join(probe["what"] for probe in audit["probes"])
    assert audit["ok"]
    assert "[MASK]" in probed if keys["objective"] == "masked" else "each token of lower rank" in probed

    family = keys.get("model.family")
    if family in ("bert", "xlnet"):
        kind = transformers.BertForMaskedLM if family == "bert" else transformers.XLNetLMHeadModel
        theirs, loaded = kind.from_pretrained(run, output_loading_info=True)
        assert not loaded["missing_keys"]
        ids = [5, 8, 6, 7]
        assert (
            abs(theirs(torch.tensor([ids])).logits[0].detach().numpy() - library.Model(run).logits(ids)).max()
            < 1e-4
        )

    labelled = [
        {"text": row["text"], "label": str(row["text"].count("one") > 1)}
        for row in rows
        if len(row["text"].split()) < 14
    ]
    tuning = {
        "objective": "classify",
        "model.from": "run",
        "data.train": write_rows(tmp_path / "labelled.jsonl", labelled),
    }
    tuning |= {"train.epochs": 60, "train.lr": 2e-3}
    grille.ok("train", write_recipe(tmp_path, tuning), "--out", tmp_path / "tuned")
    assert (
        grille.json("classify", "--model", tmp_path / "tuned", "--data", tmp_path / "labelled.jsonl")[
            "accuracy"
        ]
        == 1
    )


@pytest.mark.parametrize("objective", ["masked", "permutation"])
def test_a_resumed_run_draws_the_same_targets(objective, grille, tmp_path):
    keys = {
        "objective": objective,
        "model.family": "xlnet",
        "model.dropout": 0.1,
        "train.schedule": "constant",
    }
    recipe = small_recipe(tmp_path, keys)
    grille.ok("train", recipe, "--out", tmp_path / "whole", "--threads", 1)
    grille.ok("train", recipe, "--out", tmp_path / "parts", "--set", "train.steps=7")
    grille.ok("train", recipe, "--out", tmp_path / "parts", "--resume")
    assert same_bits(tmp_path / "whole", tmp_path / "parts")


def test_random_tokens_cannot_be_learned_under_any_order(grille, tmp_path):
    """A leak would take the loss below that of guessing among ten words."""
    keys = {
        "objective": "permutation",
        "targets.share": 1,
        "data.tokenizer": "words",
        "train.steps": 200,
        "train.lr": 5e-3,
    }
    rows = [{"text": text} for text in sentences(20000, longest=12)]
    keys["data.train"] = write_rows(tmp_path / "random.jsonl", rows)
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")
    assert sum(metrics(tmp_path / "run")[-50:]) / 50 == pytest.approx(2.303, abs=0.03)


@torch.no_grad()
def test_an_untied_head_has_the_bias_that_transformers_uses(grille, tmp_path):
    keys = {"objective": "masked", "model.family": "bert", "model.tied": False, "train.lr": 0.05}
    keys["data.tokenizer"] = "words"
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")
    theirs, ids = transformers.BertForMaskedLM.from_pretrained(tmp_path / "run"), [5, 8, 6, 7]
    assert theirs.cls.predictions.decoder.bias.abs().max() > 0.1
    for folder in ["run", "changed"]:
        expected = theirs(torch.tensor([ids])).logits[0].numpy()
        assert abs(library.Model(tmp_path / folder).logits(ids) - expected).max() < 1e-4
        theirs.cls.predictions.decoder.bias.normal_()
        shutil.copytree(tmp_path / "run", tmp_path / "changed", dirs_exist_ok=True)
        theirs.save_pretrained(tmp_path / "changed")


def test_xlnet_with_learned_positions_gets_the_length_that_is_asked_for(grille, tmp_path):
    keys = {"objective": "permutation", "model.family": "xlnet", "model.positions": "learned"}
    grille.ok("train", small_recipe(tmp_path, keys | {"model.max_length": 40}), "--out", tmp_path / "run")
    assert "only 40 positions" in grille.error(
        "fill", "--model", tmp_path / "run", "--text", "a" * 50 + "[MASK]"
    )


def test_cloze_says_how_many_unknown_words_it_leaves_out(grille, tmp_path):
    recipe = small_recipe(tmp_path, {"objective": "masked", "data.tokenizer": "words"})
    grille.ok("train", recipe, "--out", tmp_path / "run")
    (tmp_path / "text.txt").write_text("the zebra sat on a yak")
    result = grille.ok(
        "eval", "--model", tmp_path / "run", "--task", "cloze", "--data", tmp_path / "text.txt"
    )
    assert "2 tokens are unknown" in result.stderr

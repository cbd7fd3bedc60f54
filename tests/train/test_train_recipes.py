"""What a recipe may ask for, and what is refused."""

import math
import random

import numpy as np
import pytest
from conftest import ROOT
from runs import (
    small_recipe,
    write_recipe,
)

import grille as library


def test_the_example_recipe_runs(grille, tmp_path):
    overrides = ["--set", "train.steps=2", "--set", f"data.cache={tmp_path}"]
    assert grille.json("train", *overrides, ROOT / "examples/recipes/tiny.toml", "--out", tmp_path / "run")[
        "finished"
    ]
    assert "line 2" in grille.error("train", write_recipe(tmp_path, {"a b": 1}), "--out", tmp_path / "x")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"train.step": 3}, "Did you mean 'train.steps'"),
        ({"lr": 3}, "Did you mean 'train.lr'"),
        ({"train.steps": "many"}, "a whole number"),
        ({"train.epochs": 1}, "either train.steps or train.epochs"),
        ({"train.batch": 0}, "train.batch must be at least 1"),
        ({"model.dropout": 1}, "below 1"),
        ({"model.heads": 5}, "do not divide"),
        ({"model.kv_heads": 3}, "3 key and value heads"),
        ({"model.positions": "rop"}, "Did you mean 'rope'"),
        ({"model.family": "lama"}, "Did you mean 'llama'"),
        ({"model.gamma": 0.5}, "only with model.stablemask"),
        ({"model.stablemask": True, "mask": "causal | prefix(3)"}, "StableMask stands in for the future"),
        ({"model.from": "base"}, "not with model.from"),
        ({"lora.rank": 2}, "with model.from"),
        ({"mask": "documents([12, 12], causal)"}, "Documents come from the data"),
        ({"mask": ["causal"] * 3}, "3 masks for 2 layers"),
        ({"data.train": "nowhere.txt"}, "no such file"),
        ({"data.text_column": "body"}, "line 1: data.text_column 'body' is not among 'text'"),
        ({"model.vocab_size": 100}, "257 tokens but the model has 100"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(changes, named, grille, tmp_path):
    assert named in grille.error("train", small_recipe(tmp_path, changes), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_final_rate_above_the_default_one_is_refused(grille, tmp_path):
    recipe = small_recipe(tmp_path, {"train.final_lr": 0.01})
    assert "which is 0.001" in grille.error("train", recipe, "--out", tmp_path / "run")


def test_a_path_that_looks_like_a_flag_keeps_its_name_in_a_message(grille, tmp_path):
    recipe = small_recipe(tmp_path, {"data.train": "a--format.txt"})
    assert "a--format.txt" in grille.error("train", recipe, "--out", tmp_path / "run")


@pytest.mark.parametrize(
    "mask", ["full", "dilated(2)", "band(3, 1)", "block_causal(4)", "causal | global_tokens([0])"]
)
def test_a_leaking_mask_is_refused_with_its_path(mask, grille, tmp_path):
    message = grille.error("train", small_recipe(tmp_path), "--mask", mask, "--out", tmp_path / "run")
    assert " reads " in message
    assert "allow_leak" in message
    assert not (tmp_path / "run").exists()


def test_only_a_leak_predicts_random_bits(grille, tmp_path):
    chooser = random.Random(0)
    (tmp_path / "bits.txt").write_text("".join(chooser.choices("01", k=60000)))
    keys = {
        "data.train": "bits.txt",
        "model.positions": "learned",
        "train.steps": 150,
        "train.lr": 0.01,
        "train.batch": 16,
    }
    for name, options in {
        "causal": {},
        "prefix": {"mask": "causal | prefix(12)"},
        "leak": {"mask": "band(0, 1)", "allow_leak": True},
    }.items():
        loss = grille.json("train", small_recipe(tmp_path, keys | options), "--out", tmp_path / name)["loss"]
        assert loss < 0.1 if name == "leak" else loss == pytest.approx(math.log(2), abs=0.03)


def test_a_mask_with_data_is_stored_in_the_model(grille, tmp_path):
    np.save(tmp_path / "mask.npy", library.Mask("window(3)").to_dense(24))
    for name, mask in [("file", 'matrix("mask.npy")'), ("text", "window(3)")]:
        grille.ok("train", small_recipe(tmp_path, {"mask": mask}), "--out", tmp_path / name)
    (tmp_path / "mask.npy").unlink()
    texts = [
        grille.json("generate", "--model", tmp_path / name, "--max-tokens", 30, "--ignore-eos")
        for name in ("file", "text")
    ]
    assert (texts[0]["stop"], texts[0]["tokens"]) == ("context", texts[1]["tokens"][:24])


@pytest.mark.parametrize("keys", [{"allow_leak": True}, {"objective": "classify", "data.train": "rows.txt"}])
def test_only_the_objective_masked_refuses_block_diffusion(keys, grille, tmp_path):
    (tmp_path / "rows.txt").write_text("0 ||| a dog\n1 ||| a cat\n")
    recipe = small_recipe(tmp_path, keys | {"mask": "block_diffusion(12, 4)", "train.steps": 2})
    assert grille.json("train", recipe, "--out", tmp_path / "run")["finished"]


def test_a_dry_run_names_what_it_does_not_use(grille, tmp_path):
    assert (
        "no effect"
        in grille.ok("train", small_recipe(tmp_path), "--dry-run", "--out", tmp_path / "run").stderr
    )
    assert not (tmp_path / "run").exists()


def test_a_learned_tokenizer_follows_the_pair_column_in_one_cache(grille, tmp_path):
    (tmp_path / "rows.csv").write_text("text,second,label\naa bb,xx yy,0\nbb aa,yy xx,1\n")
    recipe = small_recipe(
        tmp_path, {"objective": "classify", "data.train": "rows.csv", "data.tokenizer": "words"}
    )
    assert "xx" not in grille.ok("train", recipe, "--dry-run").stdout
    assert "xx yy" in grille.ok("train", recipe, "--dry-run", "--set", "data.pair_column=second").stdout

"""Training heads that label texts and words."""

import numpy as np
import pytest
from runs import (
    NEW_MODEL,
    metrics,
    sentences,
    small_recipe,
    write_labelled,
    write_rows,
)


@pytest.mark.parametrize("pooling", ["last", "first", "mean"])
def test_a_classifier_learns_and_the_best_one_is_kept(pooling, grille, tmp_path):
    for seed, name in enumerate(["rows.txt", "dev.txt"]):
        (tmp_path / name).write_text(
            "".join(f"{int('cat' in text)} ||| {text}\n" for text in sentences(300, seed))
        )
    keys = {
        "objective": "classify",
        "mask": "full",
        "model.pooling": pooling,
        "data.tokenizer": "words",
        "data.train": "rows.txt",
    }
    keys |= {"data.valid": "dev.txt", "train.steps": 100, "train.batch": 16, "train.lr": 3e-3}
    best = grille.json("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")["best"]
    arguments = ["classify", "--model", tmp_path / "run", "--data", tmp_path / "dev.txt"]
    plain = grille.json(*arguments)
    assert plain["accuracy"] == best["accuracy"] == max(metrics(tmp_path / "run", "valid_accuracy")) > 0.97
    masked = grille.json(*arguments, "--labels", "no,yes", "--padding", "masked", "--pad-side", "left")
    assert np.allclose(masked["scores"], plain["scores"], atol=1e-4)
    assert "template" in grille.error(*arguments, "--template", "{text} is")


def labelled_recipe(folder, values, changes):
    keys = {"objective": "classify", "data.train": write_labelled(folder / "rows.txt", values)}
    return small_recipe(folder, keys | {"train.steps": 4} | changes)


def test_label_values_give_the_losses_of_the_file_with_indices(grille, tmp_path):
    names = {"data.labels": ["bad", "good"]}
    grille.ok("train", labelled_recipe(tmp_path, (0, 1), names), "--out", tmp_path / "plain")
    recipe = labelled_recipe(tmp_path, (1, 2), names | {"data.label_values": [1, 2]})
    grille.ok("train", recipe, "--out", tmp_path / "own")
    assert len(metrics(tmp_path / "own")) == 4
    assert metrics(tmp_path / "own") == metrics(tmp_path / "plain")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.label_values": [1, 2]}, "data.label_values applies only with data.labels"),
        ({"data.labels": ["bad", "good"]}, "each label in data.label_values"),
    ],
)
def test_labels_from_one_need_both_names_and_values(changes, cause, grille, tmp_path):
    recipe = labelled_recipe(tmp_path, (1, 2), changes)
    assert cause in grille.error("train", recipe, "--out", tmp_path / "run")


FLIPPED = {"data.labels": ["bad", "good"], "data.label_values": [1, 0]}


@pytest.mark.parametrize("saved_as", ["transformers", "grille", "adapter"])
def test_a_head_remembers_what_its_data_called_each_label(saved_as, grille, tmp_path):
    keys = FLIPPED | ({"mask": "full"} if saved_as == "grille" else {})
    if saved_as == "adapter":
        grille.ok("train", small_recipe(tmp_path, {"train.steps": 1}), "--out", tmp_path / "base")
        keys |= NEW_MODEL | {"model.from": "base", "lora.rank": 2}
    grille.ok("train", labelled_recipe(tmp_path, (1, 0), keys), "--out", tmp_path / "run")
    assert (tmp_path / "run/labels.json").exists() == (saved_as == "adapter")
    write_labelled(tmp_path / "names.txt", ("bad", "good"))
    command = ["classify", "--model", tmp_path / "run", "--data"]
    expected = grille.json(*command, tmp_path / "names.txt")
    assert grille.json(*command, tmp_path / "rows.txt") == expected
    assert "as in training" in grille.ok(*command, tmp_path / "rows.txt").stderr
    reordered = grille.json(*command, tmp_path / "rows.txt", "--labels", "good,bad")
    assert reordered["accuracy"] == expected["accuracy"] != 0.5
    as_indices = grille.json(*command, tmp_path / "rows.txt", "--label-values", "0,1")
    assert as_indices["accuracy"] == pytest.approx(1 - expected["accuracy"])


def test_fine_tuning_keeps_a_head_however_the_file_spells_its_labels(grille, tmp_path):
    grille.ok("train", labelled_recipe(tmp_path, (1, 0), FLIPPED), "--out", tmp_path / "first")
    losses = []
    for index, (values, keys) in enumerate(
        [
            (("bad", "good"), {}),
            (("BAD", "GOOD"), {}),
            ((1, 0), {}),
            ((1, 0), {"data.labels": ["bad", "good"]}),
            ((7, 3), {"data.label_values": [7, 3]}),
        ]
    ):
        recipe = labelled_recipe(tmp_path, values, NEW_MODEL | {"model.from": "first"} | keys)
        assert "anew" not in grille.ok("train", recipe, "--out", tmp_path / str(index)).stderr
        losses.append(metrics(tmp_path / str(index)))
    assert losses == [losses[0]] * 5


def test_a_head_that_counts_from_one_can_be_given_names(grille, tmp_path):
    grille.ok("train", labelled_recipe(tmp_path, (1, 2), {}), "--out", tmp_path / "run")
    command = ["classify", "--model", tmp_path / "run", "--data", tmp_path / "rows.txt"]
    named = grille.json(*command, "--labels", "bad,good")
    assert named == grille.json(*command) | {"labels": ["bad", "good"]}


def test_a_label_for_each_row_draws_a_warning(grille, tmp_path):
    (tmp_path / "rows.txt").write_text("nice film ||| good\nawful ||| bad\n")
    keys = {"objective": "classify", "data.train": "rows.txt", "data.format": "pipes"}
    assert (
        "2 labels for 2 rows"
        in grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run").stderr
    )


def test_a_tagger_learns_a_label_for_each_word(grille, tmp_path):
    rows = [
        {
            "tokens": words,
            "labels": [None, *("after-cat" if word == "cat" else "other" for word in words[:-1])],
        }
        for words in map(str.split, sentences(400))
    ]
    keys = {
        "objective": "tag",
        "data.train": write_rows(tmp_path / "tags.jsonl", rows),
        "data.tokenizer": "words",
    }
    grille.ok(
        "train",
        small_recipe(tmp_path, keys | {"train.steps": 300, "train.batch": 16, "train.lr": 5e-3}),
        "--out",
        tmp_path / "run",
    )
    (tmp_path / "new.txt").write_text("a cat sat on a mat\n")
    out = grille.ok("tag", "--model", tmp_path / "run", "--data", tmp_path / "new.txt").stdout
    assert out.split()[1:] == ["cat/other", "sat/after-cat", "on/other", "a/other", "mat/other"]
    assert (
        grille.json("tag", "--model", tmp_path / "run", "--data", tmp_path / "tags.jsonl")["accuracy"] > 0.98
    )
    write_rows(tmp_path / "pos.jsonl", [{"tokens": ["a", "cat"], "pos": ["other", "other"]}])
    assert (
        "--label-column"
        in grille.ok("tag", "--model", tmp_path / "run", "--data", tmp_path / "pos.jsonl").stderr
    )
    rows[2]["labels"].append("other")
    keys["data.train"] = write_rows(tmp_path / "tags.jsonl", rows)
    assert "line 3" in grille.error("train", small_recipe(tmp_path, keys), "--out", tmp_path / "bad")

"""`grille classify`."""

import csv
import json

import numpy as np
import pytest
from conftest import ROOT
from runs import write_labelled
from tiny_models import reference_score

REVIEWS = ROOT / "examples/reviews.txt"
TEXTS = [line.split(" ||| ")[1] for line in REVIEWS.read_text().splitlines()]


@pytest.mark.parametrize(
    ("mask", "sees", "ending"),
    [
        ("causal", None, " It was  "),
        ("causal", None, "\n\n"),  # one token at the end of a text, and two before a word
        ("window(5)", lambda i, j: (j <= i) & (j > i - 5), " It was"),
        ("full", lambda i, j: i + j >= 0, " It was"),
    ],
)
def test_scores_are_those_of_prompt_and_label_alone(mask, sees, ending, grille, gpt2, real_gpt2):
    model, tokenizer = real_gpt2
    labels = ["bad", "good", "not half bad", "not unwatchable"]
    result = grille.json(
        *("classify", "--model", gpt2, "--data", REVIEWS, "--labels", ",".join(labels)),
        *("--template", "{text}" + ending, "--mask", mask),
    )
    prompt = (TEXTS[1] + ending).rstrip(" ")
    for label, score in zip(labels, result["scores"][1], strict=True):
        joined = tokenizer(
            prompt + ("" if prompt.endswith("\n") else " ") + label, return_offsets_mapping=True
        )
        start = sum(end <= len(prompt) for _, end in joined.offset_mapping)
        assert score == pytest.approx(
            reference_score(model, joined.input_ids[:start], joined.input_ids[start:], sees), abs=1e-3
        )
    assert result["predictions"] == np.argmax(result["scores"], axis=1).tolist()


@pytest.mark.parametrize("mask", ["causal", "causal & (window(40) | prefix(2))"])
def test_masked_padding_equals_none_on_either_side_at_any_batch_size(mask, grille, gpt2, data, tmp_path):
    rows = (data / "reviews/sst-dev.txt").read_text().splitlines()[:6]
    rows += (data / "reviews/cfimdb-dev.txt").read_text().splitlines()[:1]
    (tmp_path / "rows.txt").write_text("\n".join(rows))
    command = ("classify", "--model", gpt2, "--data", tmp_path / "rows.txt", "--mask", mask)
    command += ("--labels", "awful,very bad,so-so,good,excellent", "--template", "{text} It was")
    removed = np.array(grille.json(*command)["scores"])
    for side, size in [("left", 1), ("left", 3), ("left", 7), ("right", 4)]:
        masked = grille.json(*command, "--padding", "masked", "--pad-side", side, "--batch-size", size)
        assert np.abs(masked["scores"] - removed).max() < 1e-4
    assert np.abs(grille.json(*command, "--padding", "attended")["scores"] - removed).max() > 0.5


@pytest.fixture
def classify(any_model):
    return "classify", "--model", any_model, "--labels", "bad,good"


def test_every_data_format_gives_the_same_result(grille, classify, tmp_path):
    rows = [(1, 'She said "hi", twice.'), (0, "It broke.")]
    (tmp_path / "a.txt").write_text("".join(f"{label} ||| {text}\n" for label, text in rows))
    (tmp_path / "a.jsonl").write_text(
        "".join(json.dumps({"text": text, "label": label}) + "\n" for label, text in rows)
    )
    for name, delimiter in [("a.csv", ","), ("a.tsv", "\t")]:
        with open(tmp_path / name, "w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("label", "text"), *rows])
    expected = grille.json(*classify, "--data", tmp_path / "a.txt")
    assert expected["accuracy"] == np.mean(np.equal(expected["predictions"], [1, 0]))
    for name in ["a.jsonl", "a.csv", "a.tsv"]:
        assert grille.json(*classify, "--data", tmp_path / name) == expected
    (tmp_path / "plain.txt").write_text("".join(text + "\n" for _, text in rows))
    plain = grille.json(*classify, "--data", tmp_path / "plain.txt")
    assert (plain["scores"], plain["accuracy"]) == (expected["scores"], None)


def test_placeholder_labels_and_cut_texts_get_warnings(grille, classify, data, tmp_path):
    rows = (data / "reviews/cfimdb-test.txt").read_text().splitlines()[:30]
    (tmp_path / "rows.txt").write_text("\n".join(rows))
    result = grille.ok(*classify, "--data", tmp_path / "rows.txt")
    assert "every gold label is the same" in result.stderr
    assert "too long for the model's 512 tokens" in result.stderr
    for part in ["95% interval", "baseline  100.0%", "gold \\ predicted"]:
        assert part in result.stdout


def test_out_refuses_a_format_that_it_cannot_write(grille, classify, tmp_path):
    (tmp_path / "rows.txt").write_text("a cat\n")
    assert ".csv" in grille.error(*classify, "--data", tmp_path / "rows.txt", "--out", tmp_path / "out.xlsx")


def test_out_writes_the_predictions_in_the_format_of_its_name(grille, classify, tmp_path):
    for name in ["p.txt", "p.jsonl", "p.csv", "p.json"]:
        result = grille.json(*classify, "--data", REVIEWS, "--out", tmp_path / name)
    expected = list(zip(result["predictions"], TEXTS, strict=True))
    assert (tmp_path / "p.txt").read_text() == "".join(f"{label} ||| {text}\n" for label, text in expected)
    assert json.loads((tmp_path / "p.json").read_text()) == result
    for rows in (
        map(json.loads, (tmp_path / "p.jsonl").read_text().splitlines()),
        csv.DictReader((tmp_path / "p.csv").read_text().splitlines()),
    ):
        assert [(int(row["prediction"]), row["text"]) for row in rows] == expected


def test_labels_that_could_be_names_or_indices_get_a_warning(grille, classify, tmp_path):
    (tmp_path / "rows.txt").write_text("1 ||| so\n2 ||| so so\n")
    done = grille.ok(*classify[:-1], "1,2,3", "--data", tmp_path / "rows.txt")
    assert "'1' means the label '1', not '2'" in done.stderr


@pytest.mark.parametrize("values", [(1, 2), (-1, 1), (1, 0)], ids=str)
def test_label_values_say_what_the_file_calls_each_label(values, grille, classify, tmp_path):
    plain, own = write_labelled(tmp_path / "plain.txt", (0, 1)), write_labelled(tmp_path / "own.txt", values)
    expected = grille.json(*classify, "--data", tmp_path / plain)
    given = ",".join(map(str, values))
    assert grille.json(*classify, "--data", tmp_path / own, "--label-values", given) == expected


@pytest.mark.parametrize("values", [(1, 2), (-1, 1)], ids=str)
def test_labels_that_are_no_indices_are_refused_with_the_flag_to_use(values, grille, classify, tmp_path):
    own = write_labelled(tmp_path / "own.txt", values)
    assert "--label-values" in grille.error(*classify, "--data", tmp_path / own)


def test_bad_requests_are_refused_before_anything_is_lost(grille, classify, tmp_path):
    own = tmp_path / "rows.txt"
    own.write_text("7 ||| text\n")
    assert "overwrite" in grille.error(*classify, "--data", own, "--out", own)
    assert "label '7' is not one of" in grille.error(*classify, "--data", own)
    assert "nowhere" in grille.error(*classify, "--data", tmp_path / "nowhere")
    assert "nowhere" in grille.error(*classify, "--data", REVIEWS, "--out", tmp_path / "nowhere/out")
    assert "{text}" in grille.error(*classify, "--data", REVIEWS, "--template", "{}")
    assert "Did you mean '--batch-size'" in grille.error(*classify, "--data", REVIEWS, "--batch_size", 2)
    assert own.read_text() == "7 ||| text\n"


def test_a_special_tokens_spelling_in_a_text_stays_text(grille, gpt2, real_gpt2, tmp_path):
    model, tokenizer = real_gpt2
    text = "Fine <|endoftext|>"
    (tmp_path / "rows.txt").write_text(text + "\n")
    result = grille.json(
        *("classify", "--model", gpt2, "--data", tmp_path / "rows.txt", "--labels", "bad,good"),
        *("--template", "{text}<|endoftext|>{text}"),
    )
    plain = tokenizer(text, split_special_tokens=True).input_ids
    expected = reference_score(model, [*plain, tokenizer.eos_token_id, *plain], tokenizer(" good").input_ids)
    assert result["scores"][0][1] == pytest.approx(expected, abs=1e-3)

"""Training uses all of a file, or says what it leaves out."""

import json

import pandas
import pytest
import torch
from runs import NEW_MODEL, metrics, small_recipe, write_rows
from tiny_models import load
from transformers import AutoTokenizer


def train(grille, folder, file, keys=None, how="ok"):
    recipe = small_recipe(folder, {"data.train": file, "train.steps": 1} | (keys or {}))
    return getattr(grille, how)("train", recipe, "--out", folder / "run")


def labelled(folder, labels, name="rows.csv"):
    lines = [
        f'{{"text": "word {n}", "label": {label}}}' if "json" in name else f"word {n},{label}"
        for n, label in enumerate(labels * 4)
    ]
    (folder / name).write_text("\n".join(["text,label"] * ("csv" in name) + lines))
    return name


def classes(folder):
    return list(json.loads((folder / "run/config.json").read_text())["id2label"].values())


CLASSIFY = {"objective": "classify"}


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.csv"])
@pytest.mark.parametrize(
    "keys",
    [
        ("prompt", "response"),
        ("prompt", "chosen", "rejected"),
        ("input", "target"),
    ],
)
def test_answers_in_another_shape_are_refused_unless_a_column_is_chosen(keys, name, grille, tmp_path):
    frame = pandas.DataFrame([{key: f"{key} number {n}" for key in keys} for n in range(4)])
    frame.to_csv(tmp_path / name) if "csv" in name else frame.to_json(
        tmp_path / name, orient="records", lines="jsonl" in name
    )
    assert "holds answers" in train(grille, tmp_path, name, how="error")
    assert train(grille, tmp_path, name, {"data.text_column": keys[0]}).stderr == ""
    assert "holds answers" in grille.error(
        "eval", "--model", tmp_path / "run", "--task", "perplexity", "--data", tmp_path / name
    )


def test_a_target_of_numbers_beside_a_prompt_draws_a_warning(grille, tmp_path):
    name = write_rows(tmp_path / "rows.jsonl", [{"input": "2+2 is", "target": 4}])
    assert "'target' is not read" in train(grille, tmp_path, name).stderr


def test_an_answer_in_a_late_row_is_refused_too(grille, tmp_path):
    name = write_rows(tmp_path / "rows.jsonl", [{"prompt": "a b"}, {"prompt": "c", "response": "d"}])
    assert "line 2: 'response' holds answers" in train(grille, tmp_path, name, how="error")


@pytest.mark.parametrize("table", ["| Input | Target |\n|---|---|\n| a | b |\n", "Input, Target\n"])
def test_prose_with_a_table_in_it_is_running_text(table, grille, tmp_path):
    text = f"# Notes\n\n{table}\nSome prose.\nAnd more.\n"
    (tmp_path / "notes.md").write_text(text)
    assert train(grille, tmp_path, "notes.md").stderr == ""
    flags = ["--task", "perplexity", "--data", tmp_path / "notes.md"]
    assert grille.json("eval", "--model", tmp_path / "run", *flags)["tokens"] == len(text)


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
@pytest.mark.parametrize(
    ("labels", "names", "warning"),
    [
        (["0.50", "1.50"], ["0.50", "1.50"], None),
        (["10.0", "2.0"], ["2.0", "10.0"], None),
        (["1.5", "1.50", "2.5"], ["1.5", "1.50", "2.5"], "'1.5' and '1.50' count as two"),
        (["1.0", "1", "0"], ["0", "1"], "'1' and '1.0' count as one"),
        (["-1", "1"], ["-1", "1"], "'-1' becomes a class"),
    ],
)
def test_classes_are_named_as_they_are_spelled(labels, names, warning, name, grille, tmp_path):
    said = train(grille, tmp_path, labelled(tmp_path, labels, name), CLASSIFY).stderr
    assert classes(tmp_path) == names
    assert warning in said if warning else said == ""
    other = tmp_path / labelled(tmp_path, [f"{float(names[-1]):e}"], "other.jsonl")
    confusion = grille.json("classify", "--model", tmp_path / "run", "--data", other)["confusion"]
    assert sum(confusion[-1]) == 4


def test_a_heads_labels_are_matched_in_any_case_and_by_value(grille, tmp_path):
    train(grille, tmp_path, labelled(tmp_path, ["0.0", "1.0", "Other"]), CLASSIFY)
    command = ["classify", "--model", tmp_path / "run", "--data", tmp_path / "rows.csv"]
    own, reordered = grille.json(*command), grille.json(*command, "--labels", "OTHER,1,0")
    assert reordered["scores"] == [scores[::-1] for scores in own["scores"]]
    assert reordered["accuracy"] == own["accuracy"]


@pytest.mark.parametrize("mark", ["", "NaN", "#N/A", "<NA>", "NULL", "None"])
def test_a_mark_for_no_label_is_no_class_unless_it_is_listed(mark, grille, tmp_path):
    name = labelled(tmp_path, ["0", "1", mark])
    refused = train(grille, tmp_path, name, CLASSIFY, "run")
    assert (refused.returncode, "line 4: the row has no label" in refused.stderr) == (2, True)
    if mark:
        assert train(grille, tmp_path, name, CLASSIFY | {"data.labels": [0, 1, mark]}).stderr == ""
        assert classes(tmp_path) == ["0", "1", mark]


@pytest.mark.parametrize("name", ["t.ndjson", "t.json", "t.txt", "t.parquet"])
def test_tag_reads_what_training_reads(name, grille, tmp_path):
    rows = [{"Tokens": ["a", "cat", "sat"], "Labels": ["DET", "NOUN", "NaN"]}] * 3
    write_rows(tmp_path / name, rows)
    if name == "t.json":
        (tmp_path / name).write_text(json.dumps(rows, indent=1))
    if name == "t.parquet":
        pandas.DataFrame(rows).to_parquet(tmp_path / name)
    assert (
        "'NaN' is read as no label"
        in train(grille, tmp_path, name, {"objective": "tag", "train.steps": 40}).stderr
    )
    result = grille.json("tag", "--model", tmp_path / "run", "--data", tmp_path / name)
    assert (result["labels"], result["accuracy"]) == (["DET", "NOUN"], 1)


def test_a_special_tokens_spelling_is_letters_with_a_warning_or_the_token(grille, tmp_path):
    train(grille, tmp_path, "train.jsonl")
    base = (tmp_path / "run").rename(tmp_path / "base")
    model, tokenizer = load(base), AutoTokenizer.from_pretrained(base)
    text = f"a{tokenizer.eos_token}b"
    name = write_rows(tmp_path / "chat.jsonl", [{"text": text}])
    for reads in [None, True]:
        keys = NEW_MODEL | {"model.from": "base", "data.special_tokens": reads}
        said = train(grille, tmp_path, name, keys).stderr
        run = (tmp_path / "run").rename(tmp_path / f"run-{reads}")
        assert (tokenizer.eos_token in said and "data.special_tokens" in said) == (not reads)
        ids = torch.tensor(
            [tokenizer(text, split_special_tokens=not reads).input_ids + [tokenizer.eos_token_id]]
        )
        assert metrics(run) == [pytest.approx(model(ids, labels=ids).loss.item(), abs=1e-5)]
        # The model then reads texts as it was trained to.
        flags = ["--model", run, "--data", tmp_path / name]
        assert grille.json("eval", "--task", "perplexity", *flags)["tokens"] == ids.shape[1] - 1
        assert grille.json("tokenize", *flags, "--literal")["ids"] == [list(text.encode())]
        plain, literal = (grille.json("embed", *flags, *more)["embeddings"] for more in ([], ["--literal"]))
        assert plain != literal
        assert AutoTokenizer.from_pretrained(run)(text).input_ids == tokenizer(text).input_ids


def test_no_special_token_is_cut_in_a_long_text_without_spaces(grille, tmp_path):
    train(grille, tmp_path, "train.jsonl")
    eos = AutoTokenizer.from_pretrained((tmp_path / "run").rename(tmp_path / "base")).eos_token
    (tmp_path / "long.txt").write_text(f"ab{eos}" * 100_000)
    train(grille, tmp_path, "long.txt", {"data.special_tokens": True})
    assert max(path.stat().st_size for path in tmp_path.glob("cache/*/tokens")) == 8 + 4 * 300_001

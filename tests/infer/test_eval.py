"""`grille eval`: perplexity against transformers, and a user's own choices."""

import json
import math

import numpy as np
import pytest
import torch
from runs import write_rows


@pytest.mark.parametrize(("bos", "stride"), [("document", 64), ("none", 40), ("window", 63)])
def test_perplexity_is_transformers_under_the_same_method(
    bos, stride, real_gpt2, grille, gpt2, data, tmp_path
):
    model, tokenizer = real_gpt2
    text = (data / "text/wiki.test.raw").read_text()[:800]
    (tmp_path / "text.txt").write_text(text)
    options = [
        "--task",
        "perplexity",
        "--data",
        tmp_path / "text.txt",
        "--length",
        64,
        "--stride",
        stride,
        "--bos",
        bos,
    ]
    ours = grille.json("eval", "--model", gpt2, *options, "--by-position")
    ids = [50256] * (bos != "none") + tokenizer(text).input_ids
    losses = {}
    for start in range(0, len(ids) - 1, stride):
        window = torch.tensor(ids[start : start + 65])
        inputs = torch.cat([torch.tensor([50256]) if bos == "window" else window[:1], window[1:-1]])
        with torch.no_grad():
            each = torch.nn.functional.cross_entropy(
                model(inputs[None]).logits[0], window[1:], reduction="none"
            )
        losses = {start + at: (at, loss) for at, loss in enumerate(each.tolist())} | losses
    total = sum(loss for _, loss in losses.values())
    assert ours["tokens"] == len(losses) == len(ids) - 1
    assert ours["perplexity"] == pytest.approx(math.exp(total / len(losses)), rel=1e-4)
    assert ours["loss_by_position"][63] == pytest.approx(
        np.mean([loss for at, loss in losses.values() if at == 63]), abs=1e-3
    )
    assert ours["method"] == {"length": 64, "stride": stride, "bos": bos, "unscored": 0}
    if bos != "none":
        assert ours["bits_per_byte"] == pytest.approx(total / math.log(2) / len(text.encode()), rel=1e-4)
        assert ours["word_perplexity"] == pytest.approx(math.exp(total / len(text.split())), rel=1e-3)


def test_perplexity_refuses_a_leak_and_scores_a_prefix_lm_after_its_prefix(grille, any_model, tmp_path):
    (tmp_path / "text.txt").write_text("Once upon a time there was a little dog. " * 9)
    command = [
        "eval",
        "--model",
        any_model,
        "--task",
        "perplexity",
        "--data",
        tmp_path / "text.txt",
        "--length",
        32,
    ]
    assert " reads " in grille.error(*command, "--mask", "full")
    assert "stride must be from 1 to 32" in grille.error(*command, "--stride", 33)
    assert "--unshared does not apply" in grille.error(*command, "--unshared")
    plain, prefix = grille.json(*command), grille.json(*command, "--mask", "causal | prefix(8)")
    assert (prefix["method"]["stride"], prefix["tokens"]) == (25, plain["tokens"] - 7)
    assert grille.json(*command, "--limit", 2)["tokens"] == 64
    np.save(tmp_path / "mask.npy", np.tri(32, dtype=bool))
    assert grille.json(*command, "--mask", f'matrix("{tmp_path}/mask.npy")') == plain


def test_a_users_own_choices(grille, any_model, tmp_path):
    row = {"question": "Once upon a", "choices": ["banana", "time"]}
    path = tmp_path / write_rows(
        tmp_path / "own.jsonl", [row | {"answer": answer} for answer in (1, "B", "time", None)]
    )
    command = ["eval", "--model", any_model, "--task", "choice", "--data", path]
    result = grille.ok(*command, "--out", tmp_path / "items.jsonl")
    assert "acc         100.00" in result.stdout
    assert "1 of 4 items have no answer" in result.stderr
    items = [json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    assert [(item["prediction"], item["correct"]) for item in items] == [(1, True)] * 3 + [(1, None)]
    for bad, named in [
        ({"answer": 2}, "none of the 2"),
        ({"choices": ["1", "0"], "answer": "1"}, "could be"),
        ({"choices": ["a"]}, "two choices"),
    ]:
        write_rows(path, [row | {"answer": 0}, row | bad])
        message = grille.error(*command)
        assert "line 2" in message
        assert named in message


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"query": "id-17"}, "'question' and 'query' differ"),
        ({"gold": 1}, "'gold' and 'answer' differ"),
        ({"context": "A passage."}, "left out"),
        ({"choices": [10, 0, 3]}, "text or its place"),
        ({"question": None}, "'question' is missing"),
    ],
)
def test_a_row_with_two_readings_is_refused(row, cause, grille, tmp_path):
    (tmp_path / "rows.jsonl").write_text(
        json.dumps({"question": "a", "choices": ["b", "c"], "answer": 0} | row)
    )
    assert cause in grille.error(
        "eval", "--model", "none", "--task", "choice", "--data", tmp_path / "rows.jsonl"
    )


def test_answers_that_replace_the_rows_own_draw_a_warning(grille, any_model, tmp_path):
    (tmp_path / "items.jsonl").write_text('{"query": "Once", "choices": ["upon", "under"], "answer": 0}\n')
    command = ["eval", "--model", any_model, "--task", "choice", "--data", tmp_path / "items.jsonl"]
    for answer in (0, 1):
        (tmp_path / "answers.lst").write_text(f"{answer}\n")
        assert ("replace them" in grille.ok(*command, "--labels", tmp_path / "answers.lst").stderr) == (
            answer == 1
        )


def test_labels_must_be_as_many_as_the_choices(grille, any_model, tmp_path):
    row = {"question": "q", "choices": {"text": ["a", "b"], "label": ["A", "B", "C"]}, "answerKey": "C"}
    data = tmp_path / write_rows(tmp_path / "rows.jsonl", [row])
    assert "3 labels for 2 choices" in grille.error(
        "eval", "--model", any_model, "--task", "arc", "--data", data
    )


def test_an_empty_list_of_choices_beside_piqas_own_is_no_error(grille, any_model, tmp_path):
    row = {"goal": "g", "sol1": "a", "sol2": "b", "label": 1, "choices": []}
    data = tmp_path / write_rows(tmp_path / "rows.jsonl", [row])
    assert (
        grille.json("eval", "--model", any_model, "--task", "piqa", "--data", data)["items"][0]["gold"] == 1
    )

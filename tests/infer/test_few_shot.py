"""Few-shot prompts of `classify`, against the same prompts scored by transformers."""

import itertools

import numpy as np
import pytest
from chat_models import chat_of, save_chat_model
from runs import sentences, write_rows
from tiny_models import reference_score

import grille as library

LABELS = ["cat", "dog"]
SHOTS = [
    {"title": "far", "text": "a mat </s>", "label": "cat"},
    {"title": "sat", "text": "on a", "label": "dog"},
]
ROW = {"title": "ran", "text": "the café"}
TEMPLATE = "{title}: {text}\nIt is"


def plain_scores(model, tokenizer, shots, row):
    prompt = "".join(f"{TEMPLATE.format(**shot)} {shot['label']}\n\n" for shot in shots) + TEMPLATE.format(
        **row
    )
    context = tokenizer(prompt, split_special_tokens=True).input_ids
    return [reference_score(model, context, tokenizer(f" {label}").input_ids[1:]) for label in LABELS]


def test_shots_and_calibration_are_as_documented(grille, tmp_path):
    model, tokenizer = save_chat_model(tmp_path)
    ours = library.Model(tmp_path)
    orders = {}
    for seed in range(6):
        scores = ours.classify([ROW], LABELS, TEMPLATE, examples=SHOTS, seed=seed).scores[0]
        (orders[seed],) = (
            shots
            for shots in (SHOTS, SHOTS[::-1])
            if np.allclose(scores, plain_scores(model, tokenizer, shots, ROW), atol=1e-4)
        )
    assert len({shots[0]["label"] for shots in orders.values()}) == 2

    empty = np.exp(
        [plain_scores(model, tokenizer, orders[0], dict.fromkeys(ROW, own)) for own in ("N/A", "[MASK]", "")]
    )
    bias = np.log((empty / empty.sum(1, keepdims=True)).mean(0))
    (tmp_path / "shots.csv").write_text("title,text,label\nfar,a mat </s>,cat\nsat,on a,dog\n")
    (tmp_path / "template.txt").write_bytes(TEMPLATE.replace("\n", "\r\n").encode() + b"\r\n")
    flags = [
        "--model",
        tmp_path,
        "--labels",
        "cat,dog",
        "--data",
        tmp_path / write_rows(tmp_path / "a.jsonl", [ROW]),
    ]
    flags += [
        "--examples",
        tmp_path / "shots.csv",
        "--template-file",
        tmp_path / "template.txt",
        "--calibrate",
    ]
    result = grille.json("classify", *flags)
    np.testing.assert_allclose(result["bias"], bias, atol=1e-4)
    np.testing.assert_allclose(
        result["scores"][0], plain_scores(model, tokenizer, orders[0], ROW) - bias, atol=1e-4
    )


@pytest.mark.parametrize(("template", "space"), [("turns", ""), ("brackets", " ")])
def test_in_a_chat_each_shot_is_a_turn(template, space, grille, tmp_path):
    model, tokenizer = save_chat_model(tmp_path, template)
    shots = tmp_path / write_rows(tmp_path / "a.jsonl", [{"text": "on a", "label": "dog"}])
    flags = ["--model", tmp_path, "--labels", "cat,dog", "--examples", shots, "--chat", "--system", "sat"]
    messages = chat_of("on a?", "dog", "the mat?", system="sat")
    context = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    expected = [reference_score(model, context, tokenizer(space + label).input_ids[1:]) for label in LABELS]
    result = grille.json("classify", *flags, "--text", "the mat", "--template", "{text}?")
    np.testing.assert_allclose(result["scores"][0], expected, atol=1e-4)


@pytest.mark.parametrize("chat", [False, True])
def test_a_long_row_loses_the_end_of_its_longest_column(chat, tmp_path):
    save_chat_model(tmp_path, "turns", max_position_embeddings=40)
    model, template = library.Model(tmp_path), "{first} / {second}."
    with pytest.warns(match="too long"):
        cut = model.classify([{"first": "dog", "second": "§" * 99}], LABELS, template, chat=chat)
    whole = [{"first": "dog", "second": "§" * count} for count in range(5, 20)]
    with pytest.warns(match="too long"):
        each = model.classify(whole, LABELS, template, chat=chat)
    assert cut.cut == [0]
    np.testing.assert_array_equal(cut.scores[0], each.scores[each.cut[0] - 1])


def test_shots_are_balanced_whatever_the_file_is(tmp_path):
    save_chat_model(tmp_path)
    model = library.Model(tmp_path)
    rows = [{"text": "mat", "label": "cat"}] * 30 + [{"text": "far", "label": "dog"}] * 2
    prompts = {"".join(own) for own in itertools.permutations(["mat cat\n\n", "far dog\n\n"] * 2)}
    balanced = [model.classify(["on"], LABELS, prompt + "{text}").scores for prompt in prompts]
    for seed in range(4):
        scores = model.classify(["on"], LABELS, examples=rows, shots=4, seed=seed).scores
        assert any(np.array_equal(scores, own) for own in balanced)
    with pytest.warns(match="examples of 'dog' number 2"):
        model.classify(["on"], LABELS, examples=rows, shots=8)
    with pytest.warns(match="1 of the texts are among the shots"):
        model.classify(["far"], LABELS, examples=rows, shots=2)
    with pytest.raises(library.Error, match="from 0 to its 32 labelled examples, not 33"):
        model.classify(["on"], LABELS, examples=rows, shots=33)


def test_a_prompt_that_gives_one_label_draws_a_warning(tmp_path):
    save_chat_model(tmp_path)
    with pytest.warns(match="40 of 40 texts got the label 'cat'.*calibrate"):
        library.Model(tmp_path).classify(sentences(40), ["cat", "a far longer label"])


def test_the_label_is_never_filled_in_and_a_missing_column_is_named(tmp_path):
    save_chat_model(tmp_path)
    model = library.Model(tmp_path)
    with pytest.warns(match="stays as it is"):
        scores = model.classify(
            [{"text": "on", "label": own} for own in LABELS], LABELS, "{text} {label}"
        ).scores
    np.testing.assert_array_equal(*scores)
    with pytest.raises(library.Error, match="text 2 has no column 'title'"):
        model.classify([ROW, {"text": "on"}], LABELS, TEMPLATE)
    with pytest.raises(library.Error, match="an example has no column 'title'"):
        model.classify([ROW], LABELS, TEMPLATE, examples=[{"text": "on", "label": "cat"}])


def test_an_empty_shot_and_a_blank_last_line_draw_warnings(grille, tmp_path):
    save_chat_model(tmp_path)
    shots = tmp_path / write_rows(tmp_path / "shots.jsonl", [SHOTS[0], SHOTS[1] | {"text": ""}])
    (tmp_path / "template.txt").write_text("{text} is\n\n")
    flags = ["--labels", "cat,dog", "--examples", shots, "--template-file", tmp_path / "template.txt"]
    said = grille.ok("classify", "--model", tmp_path, "--text", "a", *flags).stderr
    assert "empty in 1 of the 2 shots" in said and "ends in a blank line" in said

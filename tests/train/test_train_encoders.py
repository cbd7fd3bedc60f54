"""What `train` makes of an encoder opens in transformers, and learned as it would there."""

import json

import datasets
import numpy as np
import pytest
import torch
import transformers
from runs import metrics, sentences, write_recipe, write_rows
from tiny_encoders import ENCODERS, logits_of, save_encoder

import grille as package

TEXTS, SECONDS = sentences(8), sentences(8, 1)
LABELS = {
    "single_label": [int("cat" in text) for text in TEXTS],
    "multi_label": [[float(word in text) for word in ("cat", "dog", "far")] for text in TEXTS],
    "regression": [len(text) / 10 for text in TEXTS],
}


def train(grille, folder, rows, name="run", **keys):
    fixed = {
        "model.from": "base",
        "train.batch": 8,
        "train.steps": 3,
        "train.lr": 1e-2,
        "train.warmup": 0,
        "train.schedule": "constant",
        "model.dropout": 0.0,
        "model.attention_dropout": 0.0,
    }
    keys = (
        fixed
        | {"data.train": write_rows(folder / "train.jsonl", rows)}
        | {key.replace("__", "."): value for key, value in keys.items()}
    )
    grille.ok("train", write_recipe(folder, keys), "--out", folder / name)
    return folder / name


def opened(kind, run):
    model, loading = kind.from_pretrained(run, output_loading_info=True)
    assert not any(loading.values())
    return model.eval(), transformers.AutoTokenizer.from_pretrained(run)


@pytest.mark.parametrize(
    ("family", "keys"),
    [*((own, {}) for own in ENCODERS), ("bert", {"lora__rank": 2}), ("modernbert", {"lora__rank": 2})],
)
def test_a_classifier_opens_in_transformers(family, keys, grille, tmp_path):
    save_encoder(tmp_path / "base", family, "ForMaskedLM")
    rows = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS["single_label"], strict=True)]
    run = train(grille, tmp_path, rows, objective="classify", **keys)
    model, tokenizer = opened(transformers.AutoModelForSequenceClassification, run)
    theirs = torch.stack([logits_of(model, tokenizer, text) for text in TEXTS]).log_softmax(-1)
    np.testing.assert_allclose(package.Model(run).classify(TEXTS).scores, theirs, atol=2e-5)


@pytest.mark.parametrize("family", ["bert", "modernbert"])
@pytest.mark.parametrize("problem", LABELS)
def test_the_loss_and_the_gradient_on_pairs_are_transformers(family, problem, grille, tmp_path):
    kind = {
        "single_label": {},
        "multi_label": {"num_labels": 3, "problem_type": "multi_label_classification"},
        "regression": {"num_labels": 1},
    }
    model, tokenizer = save_encoder(tmp_path / "base", family, "ForSequenceClassification", **kind[problem])
    rows = [
        {"text": text, "other": other, "label": label}
        for text, other, label in zip(TEXTS, SECONDS, LABELS[problem], strict=True)
    ]
    names = {} if problem == "regression" else {"data__labels": list(model.config.id2label.values())}
    run = train(
        grille,
        tmp_path,
        rows,
        objective="classify",
        data__pair_column="other",
        data__length=12,
        data__valid="train.jsonl",
        **names,
    )
    batch = tokenizer(TEXTS, SECONDS, truncation=True, max_length=12, padding=True, return_tensors="pt")
    loss = model(**batch, labels=torch.tensor(LABELS[problem])).loss
    loss.backward()
    assert metrics(run)[0] == pytest.approx(loss.item(), 1e-4)
    norm = torch.cat([weight.grad.flatten() for weight in model.parameters()]).norm()
    assert metrics(run, "gradient_norm")[0] == pytest.approx(norm.item(), 1e-3)
    model, tokenizer = opened(transformers.AutoModelForSequenceClassification, run)
    assert ("token_type_ids" in tokenizer("a", "b")) == (family == "bert")
    result = package.Model(run).classify(list(zip(TEXTS, SECONDS, strict=True)))
    logits = torch.stack([logits_of(model, tokenizer, *pair) for pair in zip(TEXTS, SECONDS, strict=True)])
    theirs = {
        "single_label": logits.log_softmax(-1),
        "multi_label": logits.sigmoid().log(),
        "regression": logits,
    }[problem]
    assert result.problem == problem
    np.testing.assert_allclose(result.scores, theirs, atol=2e-5)


@pytest.mark.parametrize("problem", ["multi_label", "regression"])
def test_a_new_head_of_another_kind_learns_on_a_model_without_one(problem, grille, tmp_path):
    save_encoder(tmp_path / "base")
    rows = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS[problem], strict=True)]
    run = train(
        grille, tmp_path, rows, objective="classify", model__problem=problem, train__steps=60, train__lr=3e-3
    )
    assert metrics(run)[-1] < metrics(run)[0] / 3
    assert json.loads((run / "config.json").read_text())["problem_type"].startswith(problem)


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert"])
def test_a_tagger_from_conll_learns_at_first_tokens(family, grille, tmp_path):
    model, tokenizer = save_encoder(
        tmp_path / "base", family, "ForTokenClassification", id2label={0: "O", 1: "B-X"}
    )
    words = [[*text.split(), "zebra"] for text in TEXTS]
    (tmp_path / "a.txt").write_text(
        "\n".join("".join(f"{word} {'B-X' if 'r' in word else 'O'}\n" for word in row) for row in words)
    )
    run = train(grille, tmp_path, [], objective="tag", data__train="a.txt")
    batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
    labels = torch.full_like(batch.input_ids, -100)
    for row, own in enumerate(words):
        for index, word in enumerate(own):
            labels[row, batch.word_to_tokens(row, index).start] = int("r" in word)
    assert metrics(run)[0] == pytest.approx(model(**batch, labels=labels).loss.item(), 1e-4)
    model, _ = opened(transformers.AutoModelForTokenClassification, run)
    predicted = [label for own in package.Model(run).tag(words) for label in own.predictions]
    assert predicted == model(**batch).logits.argmax(-1)[labels >= 0].tolist()


def test_a_tagger_takes_a_parquet_files_names(grille, tmp_path):
    model, _ = save_encoder(tmp_path / "base", "bert", "ForTokenClassification", id2label={0: "O", 1: "B-X"})
    rows = [
        {"tokens": text.split(), "ner_tags": [int(word != "cat") for word in text.split()]} for text in TEXTS
    ]
    table = datasets.Dataset.from_list(rows)
    table.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=["B-X", "O"]))).to_parquet(
        tmp_path / "a.parquet"
    )
    run = train(grille, tmp_path, rows, objective="tag", data__train="a.parquet", train__steps=40)
    trained, tokenizer = opened(transformers.AutoModelForTokenClassification, run)
    assert trained.config.id2label == model.config.id2label
    assert grille.json("tag", "--model", run, "--data", tmp_path / "a.parquet")["f1"] == 1
    assert "token_type_ids" in tokenizer("a", "b")
    assert tokenizer.model_max_length <= model.config.max_position_embeddings


def test_a_masked_encoder_opens_in_transformers(grille, tmp_path):
    for family in ENCODERS[2:]:
        save_encoder(tmp_path / "base", family, "ForMaskedLM")
        run = train(grille, tmp_path, [{"text": text} for text in TEXTS], family, objective="masked")
        model, tokenizer = opened(transformers.AutoModelForMaskedLM, run)
        np.testing.assert_allclose(
            package.Model(run).logits(TEXTS[0]), logits_of(model, tokenizer, TEXTS[0]), atol=2e-5
        )

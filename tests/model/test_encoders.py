"""Each family of encoders, under each of its heads, against transformers."""

import numpy as np
import pytest
import torch
from conftest import hub_model
from runs import sentences
from tiny_encoders import ENCODERS, logits_of, save_encoder
from transformers import pipeline

import grille

TEXTS = [*sentences(5), "", " ".join(sentences(60))]  # the last is cut, and reaches T5's last bucket
FAMILIES = [(family, {}) for family in ENCODERS] + [
    (
        "modernbert",
        dict(
            norm_bias=True,
            mlp_bias=True,
            attention_bias=True,
            classifier_bias=True,
            decoder_bias=False,
            classifier_pooling="mean",
            tie_word_embeddings=False,
        ),
    ),
    ("distilbert", dict(tie_word_embeddings=False, sinusoidal_pos_embds=True, activation="relu")),
]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5)


@pytest.mark.parametrize(("family", "options"), FAMILIES)
def test_masked_models(family, options, tmp_path):
    model, tokenizer = save_encoder(tmp_path, family, "ForMaskedLM", **options)
    for text in TEXTS:
        assert_close(
            grille.Model(tmp_path).logits(tokenizer(text, truncation=True).input_ids),
            logits_of(model, tokenizer, text),
        )


@pytest.mark.filterwarnings("ignore:.*too long")
@pytest.mark.parametrize(("family", "options"), [*FAMILIES, ("xlnet", {}), ("qwen3", {})])
def test_classifiers_of_texts_and_of_pairs(family, options, tmp_path):
    model, tokenizer = save_encoder(tmp_path, family, "ForSequenceClassification", num_labels=3, **options)
    ours = grille.Model(tmp_path)
    texts = TEXTS[:-1] if family == "qwen3" else TEXTS  # a causal head reads all the positions that it has
    for rows in ([[text] for text in texts], list(zip(texts, TEXTS[1:5] + texts[::-1], strict=False))):
        theirs = [
            logits_of(model, tokenizer, *([own] for own in row)).log_softmax(-1)
            for row in rows[: len(rows) - 2 * (family == "qwen3")]
        ]
        given = [row if len(row) == 2 else row[0] for row in rows[: len(theirs)]]
        assert_close(ours.classify(given).scores, torch.stack(theirs))
        assert_close(ours.classify(given, padding="masked", pad_side="left").scores, torch.stack(theirs))
    assert_close(ours.classify([{"text": given[0][0], "text_pair": given[0][1]}]).scores, theirs[0][None])


@pytest.mark.parametrize(
    ("problem", "labels"), [("multi_label_classification", 4), ("regression", 2), (None, 1)]
)
def test_several_labels_and_regressions(problem, labels, tmp_path):
    model, tokenizer = save_encoder(
        tmp_path, head="ForSequenceClassification", num_labels=labels, problem_type=problem
    )
    logits = torch.stack([logits_of(model, tokenizer, text) for text in TEXTS[:5]])
    result = grille.Model(tmp_path).classify(TEXTS[:5])
    assert result.problem == ("multi_label" if labels == 4 else "regression")
    assert_close(result.scores, logits.sigmoid().log() if labels == 4 else logits)
    if labels == 4:
        assert result.chosen == [row.gt(0).nonzero()[:, 0].tolist() for row in logits]


def assert_same_entities(ours, theirs):
    for tagging, entities in zip(ours, theirs, strict=True):
        assert [(own["start"], own["end"], own["label"]) for own in tagging.entities] == [
            (own["start"], own["end"], own["entity_group"]) for own in entities
        ]
        assert_close([own["score"] for own in tagging.entities], [own["score"] for own in entities])


@pytest.mark.parametrize("family", [*ENCODERS, "xlnet"])
def test_taggers(family, tmp_path):
    labels = dict(enumerate(["O", "B-A", "I-A", "I-B", "C"]))
    model, tokenizer = save_encoder(tmp_path, family, "ForTokenClassification", id2label=labels)
    texts = [*sentences(8), "Café, the  dogs: 你 far.", " "]
    theirs = pipeline("ner", model=model, tokenizer=tokenizer, aggregation_strategy="first")(texts)
    assert_same_entities(grille.Model(tmp_path).tag(texts), theirs)


def test_a_text_longer_than_the_tagger_loses_no_word(tmp_path):
    save_encoder(tmp_path, head="ForTokenClassification", num_labels=5)
    words = " ".join(sentences(150)).split()
    model = grille.Model(tmp_path)
    whole, listed = model.tag([" ".join(words), words])
    assert whole == listed
    assert whole.words == words
    assert len(model.tag([["x" * 90] * 3 + ["a"]])[0].predictions) == 4


def test_a_model_says_which_jobs_it_can_do(tmp_path):
    for head, options, advice in [
        ("", {}, "with embed"),
        ("ForMaskedLM", {}, "with fill"),
        ("ForSequenceClassification", {"num_labels": 1}, "with rerank"),
        ("ForSequenceClassification", {}, "with classify"),
        ("ForTokenClassification", {}, "with tag"),
    ]:
        save_encoder(tmp_path, head=head, **options)
        model = grille.Model(tmp_path)
        jobs = {
            "fill": lambda own: own.fill("a [MASK]"),
            "generate": lambda own: own.generate("a"),
            "classify": lambda own: own.classify(["a"]),
            "rerank": lambda own: own.rerank("a", ["a"]),
            "tag": lambda own: own.tag(["a"]),
        }
        for name, job in jobs.items():
            if name not in advice and (name, advice) != ("classify", "with rerank"):
                with pytest.raises(grille.Error, match=advice):
                    job(model)


REAL_TEXTS = [
    "What a wonderful film!",
    "Dull, overlong and badly acted.",
    "Zoë Müller flew from São Paulo to New York with Air France 😀 on Friday.",
]


def test_the_sst2_classifier():
    name = hub_model("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    result = grille.Model(name).classify(REAL_TEXTS)
    for scores, theirs in zip(
        result.scores, pipeline("text-classification", name, top_k=None)(REAL_TEXTS), strict=True
    ):
        assert_close(
            [np.exp(scores[result.labels.index(own["label"])]) for own in theirs],
            [own["score"] for own in theirs],
        )


def test_the_ner_model(data):
    name = hub_model("dslim/bert-base-NER")
    lines = (data / "text/wiki.valid.raw").read_text(encoding="utf-8").splitlines()
    texts = REAL_TEXTS + [line for line in lines if 80 < len(line) < 300][:12]
    assert_same_entities(
        grille.Model(name).tag(texts), pipeline("ner", name, aggregation_strategy="first")(texts)
    )


@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base"])
def test_real_models_fill(name):
    ours, theirs = grille.Model(hub_model(name)), pipeline("fill-mask", name)
    for text in [
        "The capital of France is [MASK].",
        "[MASK] is here, " + "and so on " * 50,
        "un[MASK]able  [MASK] x",
    ]:
        wanted = theirs(text.replace("[MASK]", theirs.tokenizer.mask_token))
        for blank, best in zip(
            ours.fill(text).blanks, wanted if isinstance(wanted[0], list) else [wanted], strict=True
        ):
            assert [own.id for own in blank] == [own["token"] for own in best]
            np.testing.assert_allclose(
                [own.probability for own in blank], [own["score"] for own in best], rtol=1e-3
            )

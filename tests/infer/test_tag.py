"""`grille tag` on each form of file, and the measures of `tag` and `classify`."""

import datasets
import numpy as np
import pandas
import pytest
import scipy.stats
import sklearn.metrics
from conftest import Program
from runs import sentences, write_rows
from tiny_encoders import save_encoder

import grille

COMMAND = Program("grille")
LABELS = ["O", "B-A", "I-A", "B-B", "I-B"]
WORDS = [text.split() for text in sentences(30)] + [["#", "a"]]


def spans(tags):
    """As conlleval defines them: an I- that follows no entity of its kind starts one."""
    found = []
    for index, tag in enumerate(tags):
        if tag[0] == "B" or (tag[0] == "I" and (index == 0 or tags[index - 1][2:] != tag[2:])):
            found.append([tag[2:], index, index])
        elif tag[0] == "I":
            found[-1][2] = index
    return {tuple(own) for own in found}


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    save_encoder(folder, head="ForTokenClassification", id2label=dict(enumerate(LABELS)))
    predicted = [[LABELS[label] for label in own.predictions] for own in grille.Model(folder).tag(WORDS)]
    random = np.random.default_rng(0)
    gold = [
        [tag if random.random() < 0.7 else str(random.choice(LABELS)) for tag in row] for row in predicted
    ]
    pairs = [(spans(one), spans(other)) for one, other in zip(gold, predicted, strict=True)]
    f1 = (
        2 * sum(len(one & other) for one, other in pairs) / sum(len(one) + len(other) for one, other in pairs)
    )
    assert 0.2 < f1 < 0.9
    return folder, gold, f1


def conll(gold, line, start=""):
    blocks = (
        "".join(
            line.format(index + 1, word, tag) + "\n"
            for index, (word, tag) in enumerate(zip(*row, strict=True))
        )
        for row in zip(WORDS, gold, strict=True)
    )
    return start + "\n".join(blocks)


@pytest.mark.parametrize(
    ("name", "line", "start"),
    [
        ("a.txt", "{1} NN B-NP {2}", "-DOCSTART- -X- -X- O\n\n"),
        ("a.conll", "{1} {2}\r", ""),
        ("a.tsv", "{1}\t{2}", "word\ttag\n"),
        ("a.conllu", "{0}\t{1}\t_\t{2}" + "\t_" * 6, "# sent_id = 1\n1-2\tdu" + "\t_" * 8 + "\n"),
    ],
)
def test_conll_columns(name, line, start, tagger, tmp_path):
    folder, gold, f1 = tagger
    (tmp_path / name).write_text(conll(gold, line, start))
    result = COMMAND.json("tag", "--model", folder, "--data", tmp_path / name)
    assert result["words"] == WORDS
    assert result["f1"] == pytest.approx(f1)
    (tmp_path / name).write_text(conll(gold, line, start) + "one two three four five\n")
    assert "has 5 columns" in COMMAND.error("tag", "--model", folder, "--data", tmp_path / name)


def test_numbered_tags(tagger, tmp_path):
    folder, gold, f1 = tagger
    others = LABELS[::-1]
    arguments = ["tag", "--model", folder, "--json", "--data"]
    for names in (LABELS, others):
        rows = [
            {"id": "0", "tokens": words, "ner_tags": [names.index(tag) for tag in tags]}
            for words, tags in zip(WORDS, gold, strict=True)
        ]
        write_rows(tmp_path / "a.jsonl", rows)
        assert "--label-names" in COMMAND.ok(*arguments, tmp_path / "a.jsonl").stderr
        more = [] if names is LABELS else ["--label-names", ",".join(others)]
        assert COMMAND.json("tag", "--model", folder, "--data", tmp_path / "a.jsonl", *more)[
            "f1"
        ] == pytest.approx(f1)
    table = datasets.Dataset.from_list(rows).cast_column(
        "ner_tags", datasets.List(datasets.ClassLabel(names=others))
    )
    table.to_parquet(tmp_path / "a.parquet")
    assert COMMAND.json("tag", "--model", folder, "--data", tmp_path / "a.parquet")["f1"] == pytest.approx(f1)


def test_a_column_that_counts_the_words_is_not_taken_for_them(tagger, tmp_path):
    (tmp_path / "a.conll").write_text("1\tThe\tO\n2\tcat\tO\n")
    command = ["tag", "--model", tagger[0], "--data", tmp_path / "a.conll"]
    assert "--text-column 2" in COMMAND.error(*command)
    assert COMMAND.json(*command, "--text-column", 2)["words"] == [["The", "cat"]]


def test_prose_is_no_conll(tagger, tmp_path):
    texts = ["The cat sat.", "A dog ran, far.", "café A"]
    (tmp_path / "a.txt").write_text("\n\n".join(texts))
    result = COMMAND.json("tag", "--model", tagger[0], "--data", tmp_path / "a.txt")
    assert result["entities"] == [own.entities for own in grille.Model(tagger[0]).tag(texts)]
    assert result["words"][0] == ["The", "cat", "sat", "."]
    assert result["f1"] is None


def test_a_regression_on_pairs_is_measured(tmp_path):
    save_encoder(tmp_path / "model", head="ForSequenceClassification", num_labels=1)
    frame = pandas.DataFrame(
        {"sentence1": sentences(20), "sentence2": sentences(20, 1), "label": np.arange(20) % 7 / 2}
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    result = COMMAND.json(
        "classify", "--model", tmp_path / "model", "--data", tmp_path / "a.csv", "--pair-column", "sentence2"
    )
    scores = grille.Model(tmp_path / "model").classify(frame, pair_column="sentence2").scores[:, 0]
    assert np.array_equal(np.ravel(result["scores"]), scores)
    assert result["pearson"] == pytest.approx(scipy.stats.pearsonr(scores, frame.label)[0])
    assert result["spearman"] == pytest.approx(scipy.stats.spearmanr(scores, frame.label)[0])
    assert result["mean_squared_error"] == pytest.approx(((scores - frame.label) ** 2).mean())


@pytest.mark.parametrize("form", ["flags", "indices", "names"])
def test_several_labels_are_measured(form, tmp_path):
    names = ["x", "y", "z"]
    save_encoder(
        tmp_path / "model",
        head="ForSequenceClassification",
        id2label=dict(enumerate(names)),
        problem_type="multi_label_classification",
    )
    texts, gold = sentences(20), np.random.default_rng(0).integers(0, 2, (20, 3))
    spell = {
        "flags": lambda row: (row * 1.0).tolist(),
        "indices": lambda row: row.nonzero()[0].tolist(),
        "names": lambda row: [names[own] for own in row.nonzero()[0]],
    }
    frame = pandas.DataFrame({"text": texts, "labels": [spell[form](row) for row in gold]})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for file in ("a.jsonl", "a.csv"):
        result = COMMAND.json("classify", "--model", tmp_path / "model", "--data", tmp_path / file)
        predicted = np.exp(result["scores"]) > 0.5
        for kind in ("micro", "macro"):
            assert result[f"{kind}_f1"] == pytest.approx(
                sklearn.metrics.f1_score(gold, predicted, average=kind)
            )

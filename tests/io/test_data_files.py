"""The data reader, on what Python's own writers make of awkward texts."""

import csv
import json
import random

import pytest

PIECES = ["a", "word", " ", ",", ";", "\t", '"', "'", "\n", "\n\n", "|||", "\\", "{text}", "é", "€", "“", "1"]


@pytest.fixture(scope="module")
def rows():
    generator = random.Random(0)
    texts = ("".join(generator.choices(PIECES, k=generator.randint(1, 12))).strip() for _ in range(500))
    return [[text, generator.choice(["bad", "good"])] for text in texts if text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_gives_back_its_rows_in_any_encoding_and_dialect(
    probe, tmp_path, rows, encoding, delimiter, quoting
):
    with open(tmp_path / "rows.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["Text", "Label"], *rows])
    assert probe.json("data", tmp_path / "rows.csv")["rows"] == rows


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("as_array", [False, True])
def test_json_gives_back_its_rows_as_lines_or_as_an_array(probe, tmp_path, rows, indent, as_array):
    records = [{"label": label, "text": text} for text, label in rows]
    values = [records] if as_array else records
    (tmp_path / "rows").write_text("\n".join(json.dumps(value, indent=indent) for value in values))
    assert probe.json("data", tmp_path / "rows")["rows"] == rows


@pytest.mark.parametrize("name", ["sst-train.txt", "cfimdb-train.txt"])
def test_reviews_are_split_and_trimmed_as_python_does(probe, data, name):
    with open(data / "reviews" / name, encoding="utf-8") as file:
        expected = [[text.strip(), label.strip()] for label, text in (line.split(" ||| ") for line in file)]
    assert probe.json("data", data / "reviews" / name) == {"rows": expected, "progress": [], "warnings": []}


@pytest.mark.parametrize("name", ["wiki.test.raw", "wiki.valid.raw", "shakespeare.txt"])
def test_prose_is_kept_line_for_line(probe, data, name):
    lines = (data / "text" / name).read_text(encoding="utf-8").split("\n")
    expected = [[line, None] for line in lines if line.strip()]
    assert probe.json("data", data / "text" / name) == {"rows": expected, "progress": [], "warnings": []}


def test_a_corpus_has_the_same_text_under_any_usual_key_and_through_a_pipe(grille, any_model, tmp_path):
    command = ["eval", "--model", any_model, "--task", "perplexity", "--data"]
    found = []
    for key in ["text", "Sentence"]:
        row = json.dumps({"id": "7", key: "Tom had a red ball."}) + "\n"
        (tmp_path / "rows.jsonl").write_text(row)
        found.append(grille.json(*command, tmp_path / "rows.jsonl")["loss"])
        found.append(grille.json(*command, "/dev/stdin", "--format", "jsonl", input=row)["loss"])
    assert len(set(found)) == 1
    assert grille.json(*command, "-", input=row)["loss"] == found[0]
    (tmp_path / "rows.jsonl").write_text(row + '{"url": "elsewhere"}')
    assert "line 2: 'Sentence' is missing" in grille.error(*command, tmp_path / "rows.jsonl")


def test_an_empty_text_in_a_table_of_one_column_is_a_row(probe, tmp_path):
    with open(tmp_path / "rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([["text"], ["a"], [""], ["b"]])
    assert probe.json("data", tmp_path / "rows.csv")["rows"] == [["a", None], ["", None], ["b", None]]


def test_labels_never_become_part_of_a_corpus(grille, any_model, tmp_path):
    command = ["eval", "--model", any_model, "--task", "perplexity", "--data"]
    files = {
        "plain.jsonl": '{"text": "Tom ran."}\n{"text": "It was red."}\n',
        "pipes.txt": "1 ||| Tom ran.\n0 ||| It was red.\n",
        "table.txt": "text,label\nTom ran.,1\nIt was red.,0\n",
        "two.csv": "text,category,sentiment\nTom ran.,a,1\nIt was red.,b,0\n",
        "other.csv": "text,url\nTom ran.,a\nIt was red.,b\n",
    }
    losses = set()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        result = grille.ok(*command, tmp_path / name, "--json")
        assert result.stderr == ""
        losses.add(json.loads(result.stdout)["loss"])
    assert len(losses) == 1


def test_a_spelling_is_a_special_token_unless_it_is_literal(grille, gpt2, tmp_path):
    (tmp_path / "rows.txt").write_text("a <|endoftext|> b\n")
    flags = ["--model", gpt2, "--data", tmp_path / "rows.txt"]
    for literal, count in [([], 4), (["--literal"], 9)]:
        ids = grille.json("tokenize", *flags, *literal)["ids"][0]
        assert (len(ids), 50256 in ids) == (count, not literal)
        assert (
            grille.json("generate", *flags, *literal, "--max-tokens", 1)["results"][0]["prompt_tokens"]
            == count
        )


def test_keys_of_tasks_may_have_capitals(grille, any_model, tmp_path):
    path, results = tmp_path / "items.jsonl", []
    for spelling in (str.title, str.lower):
        item = {"question": "Tom", "choices": ["ran", "qx"], "answer": 0}
        path.write_text(json.dumps({spelling(key): value for key, value in item.items()}))
        results.append(grille.json("eval", "--model", any_model, "--task", "choice", "--data", path))
    assert results[0] == results[1]
    assert results[0]["acc"] in (0, 1)

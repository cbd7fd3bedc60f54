"""Compressed files, Parquet, shards, standard streams and rows in memory give what a plain file does."""

import bz2
import gzip
import json
import lzma
import shutil

import datasets
import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from runs import metrics, same_bits, sentences, small_recipe, write_rows

import grille as library

ROWS = [{"text": text, "label": int("cat" in text)} for text in sentences(30)]
PAIRS = [[row["text"], str(row["label"])] for row in ROWS]
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture(scope="module")
def model(grille, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    grille.ok("train", small_recipe(folder, {"model.max_length": 64}), "--out", folder / "run")
    return folder / "run"


@pytest.mark.parametrize("ending", COMPRESS)
def test_a_compressed_file_is_read_whole_or_refused(ending, probe, tmp_path):
    table = pandas.DataFrame(ROWS).to_csv(index=False, header=False, sep="\t").encode("utf-16")
    path = tmp_path / f"rows.tsv.{ending}"
    path.write_bytes(COMPRESS[ending](table[:100]) + COMPRESS[ending](table[100:]))  # as `cat` joins them
    assert probe.json("data", path) == {"rows": PAIRS, "progress": [], "warnings": []}
    whole = COMPRESS[ending](table)
    for length in [20, len(whole) // 2, len(whole) - 3]:
        path.write_bytes(whole[:length])
        assert "damaged" in probe.error("data", path)


def test_a_changed_byte_in_a_gzip_file_is_noticed(probe, tmp_path):
    (tmp_path / "rows.gz").write_bytes(gzip.compress(b"a fine film\n", 0).replace(b"fine", b"vile"))
    assert "checksum" in probe.error("data", tmp_path / "rows.gz")


def test_an_archive_is_named_for_what_it_is(probe, tmp_path):
    (tmp_path / "data").mkdir()
    write_rows(tmp_path / "data/rows.jsonl", ROWS)
    assert "a tar archive" in probe.error(
        "data", shutil.make_archive(tmp_path / "all", "gztar", tmp_path / "data")
    )


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_parquet_and_arrow_give_their_rows(write, probe, tmp_path):
    labels = pyarrow.array([0.1, None, float("nan")], pyarrow.float32())
    write(pyarrow.table({"text": ["a\nb ", "é", "c"], "label": labels}), tmp_path / "rows")
    assert probe.json("data", tmp_path / "rows")["rows"] == [["a\nb ", "0.1"], ["é", None], ["c", None]]
    (tmp_path / "rows").write_bytes((tmp_path / "rows").read_bytes()[:-9])
    assert "pyarrow cannot read it" in probe.error("data", tmp_path / "rows")


def test_parquet_without_the_python_package_says_what_to_install(grille, program, model, tmp_path):
    pandas.DataFrame(ROWS).to_parquet(tmp_path / "rows.parquet")
    alone = program(shutil.copy(grille.path, tmp_path))
    flags = ["tokenize", "--model", model, "--data", tmp_path / "rows.parquet"]
    assert "pip install '.[parquet]'" in alone.error(*flags, env={"PATH": "/nowhere"})
    assert "--encoding" in grille.error(*flags, "--encoding", "utf-8")


def test_every_source_trains_the_same_model(grille, tmp_path):
    recipe = small_recipe(
        tmp_path, {"data.train": write_rows(tmp_path / "all.jsonl", ROWS), "train.steps": 4}
    )
    grille.ok("train", recipe, "--out", tmp_path / "plain")
    shards = tmp_path / "shards"
    shards.mkdir()
    (shards / "train-0.jsonl.zst").write_bytes(COMPRESS["zst"](as_lines(ROWS[:9])))
    pandas.DataFrame(ROWS[9:20]).to_parquet(shards / "train-1.parquet")
    pandas.DataFrame(ROWS[20:]).to_csv(shards / "train-2.csv")
    names = [str(path) for path in sorted(shards.iterdir())]
    (shards / "README.md").write_text("About these rows.")
    datasets.Dataset.from_list(ROWS).save_to_disk(tmp_path / "saved")
    for index, source in enumerate([shards, shards / "train-*", json.dumps(names), tmp_path / "saved", "-"]):
        flags = ["--out", tmp_path / f"run{index}", "--set", f"data.train={source}"]
        said = grille.ok("train", recipe, *flags, input=as_lines(ROWS).decode()).stderr
        assert same_bits(tmp_path / "plain", tmp_path / f"run{index}"), source
        assert said.count("README.md") == (source == shards)
    frame = pandas.DataFrame(ROWS)
    in_memory = [
        datasets.Dataset.from_list(ROWS),
        frame,
        frame.to_dict("list"),
        pyarrow.table(frame),
        iter(ROWS),
        names,
    ]
    for index, source in enumerate(in_memory):
        library.train(recipe, tmp_path / f"own{index}", {"data.train": source}, progress=False)
        assert metrics(tmp_path / f"own{index}") == metrics(tmp_path / "plain")


def test_shards_keep_their_order_and_their_names(grille, model, tmp_path):
    paths = [
        tmp_path / write_rows(tmp_path / f"{name}.jsonl", rows)
        for name, rows in [("b", ROWS[:2]), ("a", ROWS[2:])]
    ]
    command = ["classify", "--model", model, "--labels", "dog,cat"]
    whole = grille.json(*command, "--data", "-", input=as_lines(ROWS).decode())
    assert grille.json(*command, "--data", *paths) == whole
    assert grille.json(*command, "--data", paths[0], "--data", paths[1]) == whole
    assert "it is an input" in grille.error(*command, "--data", tmp_path, "--out", paths[0])
    write_rows(paths[1], [ROWS[0], {"text": "a", "label": 7}])
    assert "a.jsonl: line 2: the label '7'" in grille.error(*command, "--data", *paths)


def test_a_folder_says_what_is_odd_about_its_files(probe, tmp_path):
    write_rows(tmp_path / "a.jsonl", ROWS)
    (tmp_path / "b.csv").write_text("text,label\n")
    found = probe.json("data", tmp_path)
    assert found["rows"] == PAIRS
    assert ["'b.csv', 'a.jsonl'" in found["warnings"][0], "no rows" in found["warnings"][1]] == [True, True]


def test_a_folder_of_several_splits_is_refused(probe, tmp_path):
    for name in ["train-00000-of-00001.jsonl", "test-00000-of-00001.jsonl"]:
        write_rows(tmp_path / name, ROWS)
    assert "the splits 'test', 'train'" in probe.error("data", tmp_path)
    assert probe.json("data", tmp_path / "*train*")["rows"] == PAIRS


def test_a_study_and_a_task_read_shards(grille, model, tmp_path):
    items = [
        {"question": "the", "choices": {"text": ["cat", "zq"], "label": ["A", "B"]}, "answerKey": key}
        for key in "AB"
    ]
    pandas.DataFrame(items).to_parquet(tmp_path / "items.parquet")
    (tmp_path / "items.jsonl.gz").write_bytes(gzip.compress(as_lines(items[:1])))
    (tmp_path / "study.toml").write_text(
        f'model.from = "{model}"\n'
        'eval = {task = "choice", data = ["items.parquet", "items.jsonl.gz"]}\n[arms.own]'
    )
    found = grille.json("compare", tmp_path / "study.toml", "--out", tmp_path / "out")["arms"]["own"]["acc"]
    assert (found["items"], found["mean"]) == (
        3,
        library.Model(model).evaluate("choice", items + items[:1])["acc"],
    )


@pytest.mark.filterwarnings("ignore:.*got the label")
def test_a_model_takes_rows_in_memory(model, tmp_path):
    own, texts = library.Model(model), [row["text"] for row in ROWS]
    scores = own.classify(texts, ["dog", "cat"]).scores
    pandas.DataFrame(ROWS).to_parquet(tmp_path / "rows.parquet")
    loss = own.evaluate("perplexity", tmp_path / "rows.parquet")["loss"]
    formats = map(datasets.Dataset.from_list(ROWS).with_format, [None, "pandas", "arrow", "numpy"])
    for rows in [ROWS, pandas.DataFrame(ROWS), *formats]:
        assert (own.classify(rows, ["dog", "cat"]).scores == scores).all()
        assert own.generate(rows, max_tokens=2) == own.generate(texts, max_tokens=2)
        assert own.evaluate("perplexity", rows)["loss"] == loss
    pairs = [{"prompt": "the", "completion": "cat"}]
    with pytest.warns(match="'completion' is not read"):
        assert own.generate(pairs, max_tokens=2) == own.generate(pairs, max_tokens=2, text_column="prompt")
    with pytest.raises(library.Error, match="^data: line 1: 'response' holds answers"):
        own.evaluate("perplexity", [{"prompt": "the", "response": "cat"}])
    with pytest.raises(library.Error, match="the splits train"):
        own.evaluate("perplexity", datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)))


def test_a_dash_is_standard_output(grille, model, tmp_path):
    data = ["--model", model, "--data", write_rows(tmp_path / "rows.jsonl", ROWS)]
    for command, name in [
        (["classify", *data, "--labels", "dog,cat"], "a.txt"),
        (["classify", *data, "--labels", "dog,cat", "--json"], "a.json"),
        (["eval", *data, "--task", "perplexity"], "a.json"),
        (["show", "causal", "--length", 4], "a.svg"),
    ]:
        grille.ok(*command, "--out", name, cwd=tmp_path)
        assert grille.ok(*command, "--out", "-", cwd=tmp_path).stdout == (tmp_path / name).read_text()
    assert "folder" in grille.error("train", small_recipe(tmp_path), "--out", "-", cwd=tmp_path)
    assert not (tmp_path / "-").exists()


def test_generate_continues_what_is_piped_to_it(grille, model):
    command = ["generate", "--model", model, "--max-tokens", 9]
    given = grille.json(*command, "--prompt", "the cat\nsat")
    piped = grille.json(*command, input="the cat\nsat\n")
    assert (piped["tokens"], piped["prompt_tokens"]) == (given["tokens"], 11)
    assert grille.json(*command, input="")["prompt_tokens"] == 1
    assert "is not read" in grille.ok(*command, "--prompt", "a", input="the cat").stderr


@pytest.mark.parametrize(
    ("encoding", "named"),
    [
        ("utf-16-le", "utf-16"),
        ("utf-16-be", "utf-16-be"),
        ("shift_jis", "shift_jis"),
        ("cp1252", None),
        ("utf-8", None),
    ],
)
def test_one_encoding_holds_for_a_file_of_many_blocks(encoding, named, grille, model, tmp_path):
    last = "café" if encoding == "cp1252" else "日本語 Привет"
    with open(tmp_path / "rows.txt", "w", encoding=encoding, newline="\r\n") as file:
        file.write("a\n" + (" " * 999 + "\n") * 9000 + last + "\n")
    flags = ["--data", tmp_path / "rows.txt", *["--encoding", named] * bool(named)]
    assert grille.json("tokenize", "--model", model, *flags)["ids"] == [[97], list(last.encode())]


@pytest.mark.parametrize("indent", [None, 1])
def test_json_of_many_blocks_is_one_corpus_as_lines_or_as_an_array(indent, grille, model, tmp_path):
    rows = [{"text": row["text"], "padding": [" " * 1000] * 300} for row in ROWS]
    (tmp_path / "array").write_text(json.dumps(rows, indent=indent))
    (tmp_path / "lines").write_text("\n".join(json.dumps(row, indent=indent) for row in rows))
    command = ["eval", "--model", model, "--task", "perplexity", "--data"]
    loss = grille.json(*command, tmp_path / write_rows(tmp_path / "plain", ROWS))["loss"]
    assert [grille.json(*command, tmp_path / name)["loss"] for name in ["array", "lines"]] == [loss, loss]

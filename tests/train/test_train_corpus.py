"""How training reads, tokenizes and caches its text."""

import numpy as np
import pytest
import sentencepiece
import transformers
from runs import (
    metrics,
    sentences,
    small_recipe,
    stored,
)

import grille as library


def cached_tokens(folder):
    (path,) = folder.glob("cache/*/tokens")
    return np.fromfile(path, np.int32)[2:].tolist()


@pytest.mark.parametrize("tokenizer", ["words", "sentencepiece", "gpt2"])
def test_a_long_text_gets_its_tokenizers_ids_here_and_in_transformers(tokenizer, grille, gpt2, tmp_path):
    text = " " + "\n  ".join(sentences(22000, longest=5)) + " Don't STOP, İ!\n"
    (tmp_path / "text.txt").write_text(text)
    keys = {
        "data.train": "text.txt",
        "train.steps": 1,
        "data.tokenizer": str(gpt2) if tokenizer == "gpt2" else tokenizer,
    }
    keys |= {"words": {"data.lowercase": True}, "sentencepiece": {"data.vocab_size": 320}}.get(tokenizer, {})
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "run")
    assert cached_tokens(tmp_path) == [*library.Model(tmp_path / "run").encode(text), theirs.eos_token_id]
    assert cached_tokens(tmp_path)[:-1] == theirs(text).input_ids
    if tokenizer == "sentencepiece":
        own = sentencepiece.SentencePieceProcessor(str(tmp_path / "run/tokenizer.model"))
        assert theirs(text[:9000]).input_ids == own.encode(text[:9000], add_bos=True)


def test_llamas_tokenizer_keeps_its_ids_when_it_is_copied(grille, data, tmp_path):
    source = data / "llama2-tokenizer/tokenizer.model"
    grille.ok(
        "train",
        small_recipe(tmp_path, {"data.tokenizer": str(source), "train.steps": 1}),
        "--out",
        tmp_path / "run",
    )
    text = (data / "text/wiki.test.raw").read_text()[:60000].replace("<unk>", "") + "a" + " " * 37 + "b"
    expected = sentencepiece.SentencePieceProcessor(str(source)).encode(text, add_bos=True)
    assert library.Model(tmp_path / "run").encode(text) == expected
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "run")(text).input_ids == expected


def test_a_corpus_of_several_blocks_is_read_whole_and_tokenized_once(grille, tmp_path):
    (tmp_path / "big.txt").write_bytes((b"x" * 200 + b" caf\xe9\r\n<end>\r\n") * 81000)
    recipe = small_recipe(tmp_path, {"data.train": "big.txt", "data.separator": "<end>", "train.steps": 1})
    assert "windows-1252" in grille.ok("train", recipe, "--out", tmp_path / "a").stderr
    (path,) = tmp_path.glob("cache/*/tokens")
    assert (
        np.fromfile(path, np.int32)[2:].reshape(81000, -1) == [*("x" * 200 + " café\n").encode(), 256]
    ).all()
    written = path.stat().st_mtime_ns
    grille.ok("train", recipe, "--out", tmp_path / "b")
    assert [own.stat().st_mtime_ns for own in tmp_path.glob("cache/*/tokens")] == [written]


def test_an_epoch_holds_each_token_once_and_tensors_start_by_their_names(grille, tmp_path):
    keys = {"train.steps": None, "train.epochs": 2, "train.lr": 0}
    result = grille.json("train", small_recipe(tmp_path, keys), "--out", tmp_path / "a")
    assert result["tokens"] == 2 * sum(len(text.encode()) for text in sentences(200))
    more = {"model.positions": "learned", "model.prefix_tokens": 2, "model.prefix_learnable": False}
    library.train(small_recipe(tmp_path, keys), tmp_path / "b", more, progress=False)
    first, second = stored(tmp_path / "a", "weights"), stored(tmp_path / "b", "weights")
    assert second.keys() - first.keys() == {"model.embed_positions.weight"}
    assert all((first[name] == second[name]).all() for name in first)
    assert metrics(tmp_path / "a", "tokens") == metrics(tmp_path / "b", "tokens")


def test_a_cached_corpus_repeats_the_warnings_of_its_file(grille, tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.csv").write_text("Export\ntext,label\na cat,1\na dog,0\n")
        recipe = small_recipe(tmp_path, {"data.train": f"{name}.csv", "train.steps": 1})
        said = grille.ok("train", recipe, "--out", tmp_path / name).stderr
        assert said.count(f"{name}.csv: skipped 1 line above the header") == 1


def test_running_text_that_could_be_a_table_draws_a_warning(grille, tmp_path):
    (tmp_path / "rows.txt").write_text("review\ttag\na cat\t1\na dog\t0\n")
    for index, keys in enumerate([{}, {"data.format": "text"}, {"data.text_column": "review"}]):
        recipe = small_recipe(tmp_path, {"data.train": "rows.txt", "train.steps": 1} | keys)
        said = grille.ok("train", recipe, "--out", tmp_path / str(index)).stderr
        assert ("read as running text" in said) == (not keys)

"""embed and rerank against sentence-transformers."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas
import pytest
import torch
from conftest import BIN, ROOT, Program, hub_model
from runs import sentences
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tiny_encoders import save_encoder

import grille

pytestmark = pytest.mark.filterwarnings("ignore:.*were cut to")
TEXTS = [*sentences(6), "", " The  CAT ", "a [SEP] b", " ".join(sentences(60))]
REAL = [
    "How do I bake bread?",
    " Grüße aus Köln 😀 ",
    "猫がマットに座った。",
    "",
    "a [SEP] <mask> b",
    "It goes on and on. " * 130,
]
COMMAND = Program("grille")


def assert_close(ours, theirs):
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, abs(theirs).max()))


def save_embedder(folder, *steps, family="bert", config=None, transformer=None, **options):
    save_encoder(folder / "base", family, **config or {})
    first = modules.Transformer(str(folder / "base"), **transformer or {})
    SentenceTransformer(modules=[first, *(steps or [modules.Pooling(32)])], **options).save(
        str(folder / "model"), create_model_card=False
    )
    return folder / "model"


def assert_agrees(folder, **options):
    assert_close(
        grille.Model(folder).embed(TEXTS, **options),
        SentenceTransformer(str(folder)).encode(TEXTS, **options),
    )


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "intfloat/e5-small-v2",
    ],
)
def test_real_embedders(name):
    with pytest.warns(UserWarning, match="1 of 6 texts were cut") as warned:
        ours = grille.Model(hub_model(name)).embed(REAL)
    assert len(warned) == 1
    assert_close(ours, SentenceTransformer(name).encode(REAL))


def test_the_real_reranker():
    name = hub_model("cross-encoder/ms-marco-MiniLM-L6-v2")
    model, theirs = grille.Model(name), CrossEncoder(name)
    for query in (REAL[0], REAL[-1]):
        assert_close(
            model.rerank(query, REAL),
            theirs.predict([(query, text) for text in REAL], activation_fn=torch.nn.Identity()),
        )
    printed = subprocess.check_output(
        [sys.executable, "examples/search.py", "examples/passages.txt", "What causes tides?"],
        cwd=ROOT,
        env={"PYTHONPATH": "python", **os.environ},
        text=True,
    )
    assert "Moon" in printed.splitlines()[0]


@pytest.mark.parametrize("mode", [*modules.Pooling.POOLING_MODES, ("max", "cls", "mean")])
@pytest.mark.parametrize("include_prompt", [True, False])
def test_poolings_and_prompts(mode, include_prompt, tmp_path):
    prompts = {"prompts": {"query": "query: ", "other": "a cat "}, "default_prompt_name": "query"}
    folder = save_embedder(tmp_path, modules.Pooling(32, mode, include_prompt), **prompts)
    for options in ({}, {"prompt_name": "other"}, {"prompt": ""}):
        assert_agrees(folder, **options)


def test_dense_layers_norms_and_lengths(tmp_path):
    steps = [
        modules.Pooling(32),
        modules.Dense(32, 20),
        modules.Dense(20, 20, bias=False, activation_function=torch.nn.Identity(), use_residual=True),
        modules.LayerNorm(20),
        modules.Dense(20, 12, activation_function=torch.nn.GELU(), use_residual=True),
        modules.Normalize(),
    ]
    folder = save_embedder(tmp_path, *steps, transformer={"max_seq_length": 9}, truncate_dim=10)
    assert_agrees(folder)
    theirs = SentenceTransformer(str(folder)).encode(TEXTS, truncate_dim=4, normalize_embeddings=True)
    assert_close(grille.Model(folder).embed(TEXTS, width=4, normalize=True), theirs)


@pytest.mark.parametrize(
    ("family", "mode", "config"),
    [
        ("qwen3", "lasttoken", {}),
        ("gemma3_text", "mean", {"use_bidirectional_attention": True}),
        ("modernbert", "cls", {}),
        ("mpnet", "mean", {}),
    ],
)
def test_other_families_embed_with_the_same_bits_in_any_batch(family, mode, config, tmp_path):
    folder = save_embedder(
        tmp_path, modules.Pooling(32, mode), modules.Dense(32, 8), family=family, config=config
    )
    assert_agrees(folder)
    texts = sentences(3000) + TEXTS
    together = grille.Model(folder, threads=2).embed(texts)
    alone = grille.Model(folder, threads=1)
    for index in [0, 1, 2047, 2048, *range(3000, len(texts))]:
        assert np.array_equal(alone.embed([texts[index]])[0], together[index])


@pytest.mark.parametrize(("family", "head"), [("bert", "ForMaskedLM"), ("qwen3", "ForCausalLM")])
def test_a_folder_without_modules(family, head, tmp_path):
    save_encoder(tmp_path, family, head)
    with pytest.warns(UserWarning, match="no modules.json"):
        assert_agrees(tmp_path)


def test_what_is_not_implemented_or_makes_no_sense_is_named(tmp_path):
    folder = save_embedder(tmp_path)
    model = grille.Model(folder)
    assert model.embed([]).shape == (0, 32)
    assert np.array_equal(model.embed(["a [SEP]"], literal=True), model.embed(["a [ sep ]"]))
    for options, message in [
        ({"prompt_name": "qery"}, "query"),
        ({"length": 500}, "202 positions"),
        ({"width": 33}, "32"),
        ({"length": 2}, "no room"),
    ]:
        with pytest.raises(grille.Error, match=message):
            model.embed(["a"], **options)
    with pytest.raises(TypeError, match=r"texts\[1\]"):
        model.embed(["a", None])
    listed = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(
        json.dumps([*listed, {"path": "2", "type": "sentence_transformers.models.LSTM"}])
    )
    with pytest.raises(grille.Error, match="LSTM"):
        grille.Model(folder).embed(["a"])


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return save_embedder(
        tmp_path_factory.mktemp("embedder"),
        config={"num_hidden_layers": 1},
        transformer={"max_seq_length": 8},
    )


def test_the_command_writes_each_form(embedder, tmp_path):
    texts = [text.strip() for text in TEXTS if text]
    pandas.DataFrame({"text": texts}).to_csv(tmp_path / "a.csv", index=False)
    wanted = grille.Model(embedder).embed(texts)
    arguments = ["embed", "--model", embedder, "--data", tmp_path / "a.csv"]
    assert "were cut to 8 tokens" in COMMAND.ok(*arguments, "--out", tmp_path / "a.npy").stderr
    assert np.array_equal(np.load(tmp_path / "a.npy"), wanted)
    whole = COMMAND.json(*arguments)
    assert np.array_equal(np.float32(whole["embeddings"]), wanted)
    assert len(texts) - 1 in whole["cut"]
    piped = COMMAND.ok("embed", "--model", embedder, "--data", "-", input="\n".join(texts)).stdout
    assert [json.loads(line)["text"] for line in piped.splitlines()] == texts
    assert np.array_equal(np.float32([json.loads(line)["embedding"] for line in piped.splitlines()]), wanted)
    assert ".npy" in COMMAND.error(*arguments, "--out", tmp_path / "a.pkl")
    (tmp_path / "a.csv").write_text('text\nfine\n"never closed\n')
    assert "line 3" in COMMAND.error(*arguments, "--out", tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), wanted)


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "txt"])
def test_a_large_file_streams_in_blocks(form, embedder, tmp_path):
    kinds = [f"{text} {'.' * 900}" for text in sentences(7)]
    if form != "txt":
        kinds = [text + '\n"quoted", a\nline' for text in kinds]  # blocks then end inside cells
    peaks = []
    for rows in (7 * 2000, 7 * 9000):
        frame, path = (
            pandas.DataFrame({"id": range(rows), "text": kinds * (rows // 7)}),
            tmp_path / f"a.{form}",
        )
        if form == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        elif form == "txt":
            path.write_text("".join(f"1 ||| {text}\n" for text in frame.text))
        else:
            frame.to_csv(path, sep="," if form == "csv" else "\t", index=False)
        command = [BIN / "grille", "embed", "--model", embedder, "--data", path, "--out", tmp_path / "a.npy"]
        peaks.append(peak_megabytes(command))
        assert np.array_equal(
            np.load(tmp_path / "a.npy"), np.tile(grille.Model(embedder).embed(kinds), (rows // 7, 1))
        )
    assert peaks[1] < peaks[0] + 25  # the file grows by 46


def peak_megabytes(command):
    """Measured from a small process, since a child's peak starts at its parent's size."""
    script = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, *command])) / 1024


def test_the_rerank_command(tmp_path):
    save_encoder(tmp_path / "model", head="ForSequenceClassification", num_labels=1)
    texts = sentences(6)
    pandas.DataFrame({"query": "the cat", "passage": texts}).to_csv(tmp_path / "a.csv", index=False)
    wanted = CrossEncoder(str(tmp_path / "model")).predict(
        [("the cat", text) for text in texts], activation_fn=torch.nn.Identity()
    )
    arguments = ["rerank", "--model", tmp_path / "model", "--data", tmp_path / "a.csv"]
    for more in (["--query", "the cat", "--text-column", "passage"], ["--pair-column", "passage"]):
        result = COMMAND.json(*arguments, *more, "--top", 2)
        assert_close(np.float32(result["scores"]), wanted)
        assert result["ranking"] == (-wanted).argsort(kind="stable")[:2].tolist()
    assert "--query" in COMMAND.error(*arguments)

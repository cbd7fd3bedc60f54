"""Models from Python give what the command gives."""

import numpy as np
import pytest
from runs import write_labelled
from saved_models import save_model

from grille import Error, Model, masks


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def test_generate_streams_the_published_text(stories):
    pieces = []
    result = Model(stories).generate(max_tokens=256, on_text=pieces.append)
    assert result.text == "".join(pieces) == stories.with_name("greedy.txt").read_text().rstrip("\n")


def test_classify_and_sampling_equal_the_command(folder, grille, tmp_path):
    model, reviews = (
        Model(folder, threads=1),
        tmp_path / write_labelled(tmp_path / "reviews.txt", ["dog", "cat"]),
    )
    texts = [line.split(" ||| ")[1] for line in reviews.read_text().splitlines()]
    result = model.classify(
        texts, ["dog", "cat"], "{text} the", mask=masks.window(9), padding="masked", pad_side="left"
    )
    expected = grille.json(
        "classify",
        "--model",
        folder,
        "--data",
        reviews,
        "--labels",
        "dog,cat",
        "--template",
        "{text} the",
        "--mask",
        "window(9)",
    )
    assert result.predictions == expected["predictions"]
    assert np.abs(result.scores - expected["scores"]).max() < 1e-4
    assert (
        model.generate("the", top_k=9, seed=4).tokens
        == grille.json("generate", "--model", folder, "--prompt", "the", "--top-k", 9, "--seed", 4)["tokens"]
    )


def test_score_sums_the_log_probabilities_of_the_logits(folder):
    model = Model(folder)
    tokens, start = model.encode("the cat sat on a mat"), len(model.encode("the cat"))
    assert model.decode(tokens) == "the cat sat on a mat"
    logits = model.logits(tokens).astype(np.float64)
    expected = sum(
        logits[at - 1, tokens[at]] - np.logaddexp.reduce(logits[at - 1]) for at in range(start, len(tokens))
    )
    assert model.score("the cat", [" sat on a mat", " ran"])[0] == pytest.approx(expected, abs=1e-5)


def test_warnings_and_errors_reach_python(folder):
    model = Model(folder)
    with pytest.warns(UserWarning, match="too long"):
        assert model.classify(["cat " * 900], ["dog", "cat"]).cut == [0]
    with pytest.warns(UserWarning, match="no effect"):
        model.generate(max_tokens=1, temperature=0, top_k=5)
    with pytest.raises(ZeroDivisionError):
        model.generate(on_text=lambda text: 1 / 0)
    with pytest.raises(Error, match="padding"):
        model.classify(["a"], ["dog", "cat"], padding="none")
    with pytest.raises(TypeError, match="list of strings"):
        model.classify("a text", ["dog", "cat"])
    with pytest.raises(Error, match="nowhere"):
        Model("./nowhere")


def test_a_seed_may_be_numpys(folder):
    model = Model(folder)
    assert model.generate("a", seed=np.int64(3), max_tokens=4) == model.generate("a", seed=3, max_tokens=4)

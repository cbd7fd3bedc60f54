"""Models from Python give what the command gives."""

import numpy as np
import pytest
from conftest import ROOT

from grille import Error, Model, masks


def test_generate_streams_the_published_text(stories):
    pieces = []
    result = Model(stories).generate(max_tokens=256, on_text=pieces.append)
    assert result.text == "".join(pieces) == stories.with_name("greedy.txt").read_text().rstrip("\n")


def test_classify_and_sampling_equal_the_command(stories, grille):
    model, reviews = Model(stories, threads=1), ROOT / "examples/reviews.txt"
    texts = [line.split(" ||| ")[1] for line in reviews.read_text().splitlines()]
    result = model.classify(
        texts, ["bad", "good"], "{text} It was", mask=masks.window(9), padding="masked", pad_side="left"
    )
    expected = grille.json(
        "classify",
        "--model",
        stories,
        "--data",
        reviews,
        "--labels",
        "bad,good",
        "--template",
        "{text} It was",
        "--mask",
        "window(9)",
    )
    assert result.predictions == expected["predictions"]
    assert np.abs(result.scores - expected["scores"]).max() < 1e-4
    assert (
        model.generate("Tom", top_k=9, seed=4).tokens
        == grille.json("generate", "--model", stories, "--prompt", "Tom", "--top-k", 9, "--seed", 4)["tokens"]
    )


def test_score_sums_the_log_probabilities_of_the_logits(stories):
    model = Model(stories)
    tokens, start = model.encode("Lily saw a big dog"), len(model.encode("Lily saw"))
    assert model.decode(tokens) == "Lily saw a big dog"
    logits = model.logits(tokens).astype(np.float64)
    expected = sum(
        logits[at - 1, tokens[at]] - np.logaddexp.reduce(logits[at - 1]) for at in range(start, len(tokens))
    )
    assert model.score("Lily saw", [" a big dog", " it"])[0] == pytest.approx(expected, abs=1e-5)


def test_warnings_and_errors_reach_python(stories):
    model = Model(stories)
    with pytest.warns(UserWarning, match="too long"):
        assert model.classify(["so " * 900], ["bad", "good"]).cut == [0]
    with pytest.warns(UserWarning, match="no effect"):
        model.generate(max_tokens=1, temperature=0, top_k=5)
    with pytest.raises(ZeroDivisionError):
        model.generate(on_text=lambda text: 1 / 0)
    with pytest.raises(Error, match="padding"):
        model.classify(["a"], ["bad", "good"], padding="none")
    with pytest.raises(TypeError, match="list of strings"):
        model.classify("a text", ["bad", "good"])
    with pytest.raises(Error, match="nowhere"):
        Model("./nowhere")

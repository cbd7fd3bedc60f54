"""Shared prefixes under each kind of position and score term, and `generate --samples`."""

import random

import numpy as np
import pytest
import torch
from runs import small_recipe, write_labelled

import grille as library

KINDS = {
    "learned": {"model.family": "gpt2"},
    "alibi": {"model.family": "bloom", "mask": ["window(40)", "causal"]},
    "t5": {"model.positions": "t5", "model.sinks": True, "model.urpe": True},
    "stablemask": {"model.stablemask": True, "model.prefix_tokens": 3},
}
LETTERS = "".join(random.Random(0).choices("abcdefgh ", k=300))


def trained(grille, folder, keys):
    recipe = small_recipe(folder, {"model.max_length": 400, "model.init_std": 0.2, "train.steps": 1} | keys)
    grille.ok("train", recipe, "--out", folder / "run")
    return library.Model(folder / "run")


@pytest.mark.parametrize("kind", KINDS)
def test_rows_have_the_bits_that_they_have_alone_and_the_scores_of_a_plain_pass(kind, grille, tmp_path):
    model = trained(grille, tmp_path, KINDS[kind])
    texts = [LETTERS[:end] + "z" * (end % 7) + "." for end in (290, 95, 96, 200, 3, 290, 191)]
    labels = ["good", "go", "bad"]
    together = model.classify(texts, labels).scores
    assert np.array_equal(model.classify(texts, labels, batch_size=2).scores, together)
    for text, scores in zip(texts, together, strict=True):
        for label, score in zip(labels, scores, strict=True):
            assert model.score(text, [" " + label]) == [score]
            ids = model.encode(f"{text} {label}")
            plain = torch.tensor(model.logits(ids)).double().log_softmax(-1)
            expected = sum(plain[at - 1, ids[at]] for at in range(len(ids) - len(label) - 1, len(ids)))
            assert score == pytest.approx(float(expected), abs=1e-4)

    options = {"max_tokens": 8, "temperature": 1, "ignore_eos": True}
    with pytest.warns(UserWarning, match="equal prompts"):
        samples = model.generate(texts, samples=2, seed=5, **options)
    assert samples == [model.generate(text, seed=seed, **options) for text in texts for seed in (5, 6)]
    assert samples[0] == model.generate(texts[0], seed=5, use_cache=False, **options)


def test_a_head_on_a_causal_model_reads_the_same_state_whatever_shares_its_text(grille, tmp_path):
    write_labelled(tmp_path / "rows.txt", ["0", "1"])
    model = trained(grille, tmp_path, {"objective": "classify", "data.train": "rows.txt"})
    texts = [LETTERS[:200], LETTERS[:100] + "z", LETTERS[:150], "q", LETTERS[:200]]
    together = model.classify(texts).scores
    assert np.array_equal(together, np.concatenate([model.classify([text]).scores for text in texts]))
    assert np.abs(together - model.classify(texts, padding="masked").scores).max() < 1e-5


def test_the_command_gives_samples_that_their_seeds_repeat(grille, any_model):
    command = ["generate", "--model", any_model, "--max-tokens", 12, "--ignore-eos"]
    results = grille.json(*command, "--prompt", "the cat", "--prompt", "a dog", "--samples", 3)["results"]
    assert [result["prompt"] for result in results] == [0, 0, 0, 1, 1, 1]
    assert len({tuple(result["tokens"]) for result in results}) == 6
    assert [result["shared_tokens"] for result in results[:3]] == [0, *[results[0]["prompt_tokens"]] * 2]
    assert (
        grille.json(*command, "--prompt", "a dog", "--seed", results[4]["seed"])["tokens"]
        == results[4]["tokens"]
    )
    model = library.Model(any_model)
    assert len(model.generate("the cat", samples=1, max_tokens=2)) == 1
    last = model.generate("the cat", samples=3, max_tokens=9)[-1]
    assert model.generate("the cat", seed=last.seed, max_tokens=9) == last
    assert last.shared_tokens == results[0]["prompt_tokens"]
    with pytest.raises(library.Error, match="all 2 samples would be equal"):
        model.generate("the cat", samples=2, temperature=0)
    with pytest.raises(library.Error, match="must be from 1"):
        model.generate("the cat", samples=0)

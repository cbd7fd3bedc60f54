"""A study's search for learning rates, against runs of `grille train`."""

import json

import numpy as np
import pytest
from runs import same_bits, sentences, small_recipe, small_study, start, write_rows

SEARCH = {"search.lr": [3e-2, 1e-5, 1e25], "search.seeds": [8, 9], "search.data.valid": "tuning.jsonl"}


@pytest.fixture(autouse=True)
def tuning_text(tmp_path):
    write_rows(tmp_path / "tuning.jsonl", [{"text": text} for text in sentences(12, seed=2)])


def test_each_arm_trains_at_the_rate_with_the_least_loss_on_other_text(grille, tmp_path):
    arms = '[arms.causal]\n[arms.narrow]\nmask = "window(2)"\nsearch.lr = [1e-4, 1e-3]\n'
    arms += "[arms.fixed]\ntrain.lr = 2e-3\n"
    study = small_study(tmp_path, SEARCH | {"seeds": [1, 2]}, arms).rename(tmp_path / "study.toml")
    results = grille.json("compare", study, "--out", tmp_path / "out")
    assert {arm: own["lr"] for arm, own in results["search"].items()} == {"causal": 3e-2, "narrow": 1e-3}
    assert results["warnings"] == [
        'each run keeps its best model on the text that it is then measured on. Set train.keep = "last".',
        "narrow: the search chose 0.001, its highest rate, so a better one may lie beyond. Add to search.lr.",
    ]

    def train(seed, keys):
        recipe = small_recipe(tmp_path, keys | {"seed": seed, "train.lr": 3e-2})
        return grille.json("train", recipe, "--out", tmp_path / str(seed))["best"]["loss"]

    low, best, diverged = results["search"]["causal"]["trials"]
    alone = [train(seed, {"data.valid": "tuning.jsonl"}) for seed in (8, 9)]
    assert best == {"lr": 3e-2, "values": pytest.approx(alone), "loss": pytest.approx(np.mean(alone))}
    assert low["loss"] > best["loss"] and diverged["loss"] is None
    assert results["arms"]["causal"]["loss"]["values"][0] == pytest.approx(
        train(1, {"data.valid": "valid.jsonl"})
    )
    assert same_bits(tmp_path / "1", tmp_path / "out/runs/causal/lr-0.03/seed-1")
    assert (tmp_path / "out/runs/fixed/seed-1").exists()

    # A wider search keeps what has run, though it chooses another rate.
    kept = sorted(tmp_path.glob("out/runs/**/checkpoint.safetensors"))
    written = [file.stat().st_mtime_ns for file in kept]
    wider = grille.json(
        "compare", study, "--out", tmp_path / "out", "--set", "arms.narrow.search.lr=[1e-4, 1e-3, 1e-2]"
    )
    assert wider["search"]["narrow"]["lr"] == 1e-2
    assert wider["arms"]["causal"] == results["arms"]["causal"]
    assert [file.stat().st_mtime_ns for file in kept] == written


def test_a_search_in_which_every_rate_diverges_says_so(grille, tmp_path):
    study = small_study(tmp_path, SEARCH | {"search.lr": [1e25, 1e26], "train.keep": "last"})
    assert "diverged at every rate" in grille.error("compare", study, "--out", tmp_path / "out")


def test_every_rank_trains_at_the_chosen_rate(grille, tmp_path):
    study = small_study(tmp_path, SEARCH | {"seeds": [1], "search.seeds": [8], "search.lr": [1e-5, 3e-2]})
    alone = grille.json("compare", study, "--out", tmp_path / "alone")
    ranks = start(grille, study, "--out", tmp_path / "out", ranks=2, command="compare")
    said = ranks.communicate(timeout=120)[1]
    assert ranks.returncode == 0, said
    both = json.loads((tmp_path / "out/results.json").read_text())
    assert both["search"]["causal"]["lr"] == 3e-2
    assert both["arms"]["causal"]["loss"]["mean"] == pytest.approx(
        alone["arms"]["causal"]["loss"]["mean"], abs=1e-3
    )
    one, other = (own["cost"]["narrow"]["training"]["visible_pairs"] for own in (alone, both))
    assert one == other


def test_a_search_may_use_the_text_of_a_metric_that_is_not_primary(grille, tmp_path):
    keys = SEARCH | {"search.data.valid": None, "search.train.steps": 5, "seeds": [1], "train.lr": 0.1}
    keys |= {"eval.task": "perplexity", "eval.data": "tuning.jsonl", "primary": ["perplexity"]}
    results = grille.json("compare", small_study(tmp_path, keys), "--out", tmp_path / "out")
    assert "search.lr takes the place of train.lr." in results["warnings"]
    assert [results["arms"]["narrow"][name]["primary"] for name in ("loss", "perplexity")] == [False, True]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"search.seeds": [3, 8]}, "also one of the study's seeds"),
        ({"search.seeds": None}, "search.seeds must list"),
        ({"search.lr": 1e-3}, "two rates or more"),
        ({"search.lr": [1e-3, 0]}, "above 0"),
        ({"search.lr": [1e-3, 0.001]}, "twice"),
        ({"search.lr": [1e-3, "high"]}, "search.lr"),
        ({"search.data.valid": None}, "the text that loss is measured on"),
        ({"search.data.valid": "copy.jsonl"}, "the text that loss is measured on"),
        ({"eval.task": "perplexity", "eval.data": "tuning.jsonl"}, "the text that perplexity is measured on"),
        ({"search.data.valid": None, "data.valid": None}, "search.data.valid"),
        ({"search.data.valid": "gone.txt"}, "no such file"),
        ({"search.model.width": 8}, "no key 'search.model.width'"),
        ({"search.train.stps": 8}, "train.steps"),
        ({"search.data.valid": ["tuning.jsonl", "valid.jsonl"]}, "the text that loss is measured on"),
        ({"arms.own.train.lr": 0.1, "arms.own.search.seeds": [7]}, "no effect"),
        ({"search.train.lr": [0.1, 0.2]}, "[search] takes lr"),
        ({"arms.primary": ["loss"]}, "above the first table"),
        ({"primary": ["los"]}, "Did you mean 'loss'"),
    ],
)
def test_a_faulty_search_is_refused_before_anything_runs(keys, cause, grille, tmp_path):
    study = small_study(tmp_path, SEARCH | keys)
    (tmp_path / "copy.jsonl").write_text((tmp_path / "valid.jsonl").read_text())
    assert cause in grille.error("compare", study, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()

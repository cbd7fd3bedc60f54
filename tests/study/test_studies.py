"""`grille compare`: its statistics against SciPy, its metrics against PyTorch, and its folder."""

import json
import math
import re
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
import transformers
from conftest import ROOT
from runs import metrics, same_bits, small_recipe, small_study, stored, write_labelled
from scipy import stats

import grille as library

STUDIES = ROOT / "studies"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRILLE_CACHE", str(tmp_path / "cache"))


def test_an_unmasked_model_cheats_and_knows_nothing(grille, tmp_path):
    results = grille.json(
        "compare", STUDIES / "leak.toml", "--out", tmp_path / "out", "--set", "seeds=[1, 2]"
    )
    assert results == json.loads((tmp_path / "out/results.json").read_text())
    causal, unmasked = results["arms"]["causal"], results["arms"]["unmasked"]
    assert causal["loss"]["mean"] == pytest.approx(math.log(2), abs=0.002)
    assert unmasked["loss"]["mean"] < 0.01
    assert unmasked["loss"]["verdict"] == "lower"
    assert all(0.43 < arm["prefix_accuracy"]["mean"] < 0.57 for arm in (causal, unmasked))
    assert np.argmax(results["attention"]["unmasked"]["layer 1"], 1)[:11].tolist() == list(range(1, 12))
    assert not np.triu(results["attention"]["causal"]["layer 1"], 1).any()
    page = (tmp_path / "out/report.html").read_text()
    assert ">ln 2<" in page
    assert re.findall(r'(?:src|href)="(?!data:)', page) == []


def test_reported_gains_are_noise_or_an_artefact(grille, data, tmp_path):
    command = ["compare", STUDIES / "padding-reported.toml", "--out", tmp_path / "out"]
    assert "--set folder=" in grille.error(*command)
    masked = grille.json(*command, "--set", f"folder={data / 'reviews'}")["arms"]["masked"]
    for split, p in {"sst-dev": 0.49, "sst-test": 0.22, "cfimdb-dev": 0.31}.items():
        assert round(masked[f"{split}/accuracy"]["difference"]["p"], 2) == p
        assert masked[f"{split}/accuracy"]["verdict"] == "within the noise"
    assert masked["cfimdb-test/accuracy"]["verdict"] == "not meaningful"
    assert "placeholders" in masked["cfimdb-test/accuracy"]["flaw"]
    dev = masked["cfimdb-dev/accuracy"]
    wilson = stats.binomtest(round(dev["mean"] * 245), 245).proportion_ci(method="wilson")
    assert [dev["low"], dev["high"]] == pytest.approx(list(wilson))


@pytest.mark.parametrize("count", [2, 3, 6, 7])
def test_intervals_and_differences_are_scipys(count, tmp_path):
    arms = library.compare(small_study(tmp_path), tmp_path / "out", {"seeds": list(range(count))})["arms"]
    base, other = arms["causal"]["loss"], arms["narrow"]["loss"]
    assert [base["low"], base["high"]] == pytest.approx(
        list(stats.ttest_1samp(base["values"], 0).confidence_interval())
    )
    test = stats.ttest_rel(other["values"], base["values"])
    assert [other["difference"][key] for key in ("low", "high", "p")] == pytest.approx(
        [*test.confidence_interval(), test.pvalue]
    )
    assert (other["verdict"] == "within the noise") == (test.pvalue >= 0.05)


@torch.no_grad()
def test_metrics_are_pytorchs(grille, tmp_path):
    names = [
        "loss",
        "accuracy",
        "prefix_accuracy",
        "first_token_attention",
        "punctuation_attention",
        "row_sum",
    ]
    keys = {"seeds": [1], "metrics": [*names, "loss_by_position"], "model.init_std": 0.3}
    keys |= {"eval.task": "perplexity", "eval.data": "valid.jsonl"}
    results = grille.json("compare", small_study(tmp_path, keys), "--out", tmp_path / "out")
    run = tmp_path / "out/runs/causal/seed-1"
    model = transformers.AutoModelForCausalLM.from_pretrained(run, attn_implementation="eager")
    losses, hits, first, marks = [], [], [], []
    for line in (tmp_path / "valid.jsonl").read_text().splitlines():
        ids = torch.tensor([*json.loads(line)["text"].encode(), 256])
        out = model(ids[None, :-1], output_attentions=True)
        losses.append(torch.nn.functional.cross_entropy(out.logits[0], ids[1:], reduction="none"))
        hits.append((out.logits[0].argmax(1) == ids[1:]).double())
        weights = torch.cat(out.attentions)[:, :, 1:].flatten(0, 2)
        first.append(weights[:, 0])
        marks.append(weights[:, torch.isin(ids[:-1], torch.tensor(list(b",.")))].sum(1))
    parts = [losses, hits, [row[-1:] for row in hits], first, marks, [torch.ones(1)]]
    ours = results["arms"]["causal"]
    assert [ours[name]["mean"] for name in names] == pytest.approx(
        [torch.cat(part).mean().item() for part in parts], abs=1e-5
    )
    assert results["curves"]["causal"]["loss_by_position"]["y"][2] == pytest.approx(
        np.mean([row[2] for row in losses]), abs=1e-5
    )
    alone = grille.json("eval", "--model", run, "--task", "perplexity", "--data", tmp_path / "valid.jsonl")
    assert ours["perplexity"]["high"] == pytest.approx(
        alone["perplexity"]
        * math.exp(
            stats.t.ppf(0.975, alone["windows"] - 1) * alone["perplexity_stderr"] / alone["perplexity"]
        )
    )
    assert "more seeds" in results["arms"]["narrow"]["loss"]["verdict"]


def test_arms_share_their_start_and_their_batches(grille, tmp_path):
    arms = "[arms.plain]\n[arms.twin]\n[arms.sinks]\nmodel = { sinks = true, prefix_tokens = 2 }\n"
    study = small_study(tmp_path, {"train.lr": 0, "seeds": [4, 5], "metrics": ["loss", "row_sum"]}, arms)
    results = grille.json("compare", study, "--out", tmp_path / "out")["arms"]
    plain, sinks, other = (
        tmp_path / "out/runs" / name for name in ["plain/seed-4", "sinks/seed-4", "plain/seed-5"]
    )
    assert all(
        torch.equal(value, stored(sinks, "weights")[name]) for name, value in stored(plain, "weights").items()
    )
    assert metrics(plain, "tokens") == metrics(sinks, "tokens") != metrics(other, "tokens")
    assert results["twin"]["loss"]["verdict"] == "the same"
    assert results["sinks"]["row_sum"]["mean"] < 0.9


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_study_continues_to_the_same_results(stop, grille, tmp_path):
    study = small_study(tmp_path, {"train.steps": 200})
    whole = grille.json("compare", study, "--out", tmp_path / "whole", "--jobs", 1)
    out = tmp_path / "out"
    endless = tmp_path / "endless.toml"  # it cannot end before its signal comes
    endless.write_text(study.read_text() + "[arms.endless]\ntrain.steps = 1000000\n")
    process = subprocess.Popen(
        [grille.path, "compare", endless, "--out", out, "--threads", "2"], stderr=subprocess.DEVNULL
    )
    while process.poll() is None and not (out / "runs/narrow/seed-2/metrics.jsonl").exists():
        time.sleep(0.002)
    process.send_signal(stop)
    assert process.wait() == (130 if stop == signal.SIGINT else -signal.SIGKILL)
    kept = min(out.glob("runs/*/seed-1/checkpoint.safetensors"), key=lambda file: file.stat().st_mtime_ns)
    written = kept.stat().st_mtime_ns
    assert grille.json("compare", study, "--out", out)["arms"] == whole["arms"]
    assert kept.stat().st_mtime_ns == written
    assert same_bits(out / "runs/narrow/seed-2", tmp_path / "whole/runs/narrow/seed-2")
    kept.unlink()
    assert grille.json("compare", study, "--out", out)["arms"] == whole["arms"]
    assert "train.steps = 200" in grille.error("compare", study, "--out", out, "--set", "train.steps=300")
    assert "train.lr" in grille.error("compare", study, "--out", out, "--set", "train.lr=0.1")


def test_an_evaluation_gives_what_classify_does_and_follows_its_file(grille, data, stories, tmp_path):
    rows = (data / "reviews/sst-dev.txt").read_text().splitlines(keepends=True)
    labels = "awful,bad,average,good,<b>"
    (tmp_path / "study.toml").write_text(f"""
        model.from = "{stories}"
        eval = {{ task = "classify", data = "rows.txt", labels = "{labels}" }}
        arms.causal = {{}}
        arms.padded = {{ mask = "full", eval.padding = "attended" }}
    """)
    for count in (30, 40):
        (tmp_path / "rows.txt").write_text("3 ||| <script>\n" + "".join(rows[:count]))
        arms = grille.json("compare", tmp_path / "study.toml", "--out", tmp_path / "out")["arms"]
        command = ["classify", "--model", stories, "--data", tmp_path / "rows.txt", "--labels", labels]
        assert arms["causal"]["accuracy"]["mean"] == grille.json(*command)["accuracy"]
        assert (
            arms["padded"]["accuracy"]["mean"]
            == grille.json(*command, "--mask", "full", "--padding", "attended")["accuracy"]
        )
    assert "<script>" not in (tmp_path / "out/report.html").read_text()


def test_an_evaluation_takes_label_values(grille, any_model, tmp_path):
    plain, own = write_labelled(tmp_path / "plain.txt", (0, 1)), write_labelled(tmp_path / "own.txt", (1, 2))
    (tmp_path / "study.toml").write_text(f"""
        model.from = "{any_model}"
        eval = {{ task = "classify", data = "{own}", labels = ["bad", "good"], label_values = [1, 2] }}
        arms.causal = {{}}
    """)
    arms = grille.json("compare", tmp_path / "study.toml", "--out", tmp_path / "out")["arms"]
    expected = grille.json(
        "classify", "--model", any_model, "--data", tmp_path / plain, "--labels", "bad,good"
    )
    assert arms["causal"]["accuracy"]["mean"] == expected["accuracy"]


def test_an_evaluation_reads_labels_as_training_did_and_checks_them_first(grille, tmp_path):
    rows = write_labelled(tmp_path / "rows.txt", (2, 1))
    keys = {
        "objective": "classify",
        "data.train": rows,
        "data.valid": rows,
        "seeds": [1],
        "metrics": ["accuracy"],
    }
    keys |= {"data.labels": ["bad", "good"], "data.label_values": [2, 1], "arms.one.train.steps": 4}
    keys |= {"eval.again.task": "classify", "eval.again.data": rows, "data.length": 64}
    arm = grille.json("compare", small_recipe(tmp_path, keys), "--out", tmp_path / "out")["arms"]["one"]
    assert arm["again/accuracy"]["mean"] == arm["accuracy"]["mean"]
    keys["eval.again.data"] = write_labelled(tmp_path / "other.txt", (5, 6))
    assert "eval.label_values" in grille.error(
        "compare", small_recipe(tmp_path, keys), "--out", tmp_path / "no"
    )
    assert not (tmp_path / "no").exists()


def test_rope_needs_stablemask_to_tell_identical_tokens_apart(grille, tmp_path):
    command = ["compare", STUDIES / "positions.toml", "--out", tmp_path / "out", "--case", "map"]
    arms = grille.json(*command, "--set", "seeds=[1]", "--set", "data.length=8", "--set", "train.steps=400")[
        "arms"
    ]
    assert arms["rope"]["map/loss"]["mean"] == pytest.approx(math.log(8), abs=1e-3)
    assert [arms[name]["map/accuracy"]["mean"] for name in ("rope-stablemask", "learned")] == [1, 1]


def test_losses_of_two_objectives_are_not_compared_but_cloze_is(grille, tmp_path):
    command = ["compare", STUDIES / "xlnet.toml", "--out", tmp_path / "out", "--set", "train.epochs=1"]
    arm = grille.json(*command, "--set", "seeds=[1]")["arms"]["permutation"]
    assert arm["train_loss"]["verdict"].startswith("not comparable")
    assert arm["cloze/top1"]["difference"]["test"] == "exact McNemar"


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("baseline=casual", "Did you mean 'causal'"),
        ("metrics=['los']", "Did you mean 'loss'"),
        ("arms.narow.mask=causal", "Did you mean 'narrow'"),
        ("arms.narrow.model.widht=8", "model.width"),
        ("arms.narrow.mask=full", "allow_leak"),
        ("arms.narrow.seed=3", "whole study"),
        ("seeds=[1, 1]", "differ"),
        ("eval.task=piqa", "data"),
        ("eval={task='perplexity', data='valid.jsonl', mask='full'}", "what it must predict"),
        ("seeds=3", "a list"),
        ("data.synthetic=bits", "data.train"),
    ],
)
def test_a_fault_is_refused_before_anything_runs(override, cause, grille, tmp_path):
    assert cause in grille.error(
        "compare", small_study(tmp_path), "--out", tmp_path / "out", "--set", override
    )
    assert not (tmp_path / "out").exists()


def test_arms_that_score_other_targets_are_not_compared(grille, data, tmp_path):
    arms = "[arms.a]\n[arms.b]\ntrain = { batch = 1, accumulate = 4 }\n"
    arms += "[arms.c]\nunscored = 3\n[arms.d]\neval.length = 4\n"
    keys = {"seeds": [1], "train.eval_batches": 1, "eval.task": "perplexity", "eval.data": "valid.jsonl"}
    results = grille.json("compare", small_study(tmp_path, keys, arms), "--out", tmp_path / "out")["arms"]
    assert [results[arm]["loss"]["difference"] for arm in "bc"] == [None, None]
    assert [results[arm]["perplexity"]["difference"]["test"] for arm in "cd"] == ["paired t over items", ""]
    command = [
        "compare",
        STUDIES / "padding-reported.toml",
        "--out",
        tmp_path / "other",
        "--set",
        "eval.limit=200",
    ]
    command += ["--set", f"folder={data / 'reviews'}", "--set", "arms.masked.eval.where=split=SST-test"]
    masked = grille.json(*command)["arms"]["masked"]
    assert masked["sst-dev/accuracy"]["verdict"].startswith("not comparable")
    assert masked["sst-test/accuracy"]["difference"]["test"] == "exact McNemar"


def test_a_folder_of_other_things_is_left_alone(grille, tmp_path):
    assert "no study" in grille.error("compare", small_study(tmp_path), "--out", tmp_path)

"""How a run stops and goes on, alone or over several ranks."""

import json
import os
import random
import resource
import signal
import time

import pytest
from runs import (
    NEW_MODEL,
    metrics,
    same_bits,
    sentences,
    small_recipe,
    start,
    write_rows,
)

import grille as library

NOISY = {
    "model.dropout": 0.1,
    "model.attention_dropout": 0.1,
    "model.sinks": True,
    "data.valid": "train.jsonl",
    "train.eval_batches": 3,
}


def finish(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out


def wait_for_step(process, run, step):
    while not (run / "metrics.jsonl").exists() or (run / "metrics.jsonl").read_text().count('"lr"') < step:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_kills_and_ctrl_c_lead_to_the_bits_of_an_unbroken_run(grille, tmp_path):
    keys = {"train.steps": 10**6, "train.schedule": "constant", "train.save_every": 7, "train.eval_every": 10}
    recipe = small_recipe(tmp_path, NOISY | keys)  # it cannot end before its signal comes
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    chooser, statuses = random.Random(0), []
    for step in range(0, 330, 30):
        process = start(grille, recipe, "--out", broken, "--resume")
        wait_for_step(process, broken, step) if step else None
        time.sleep(chooser.uniform(0, 0.01))
        process.send_signal(signal.SIGINT if step == 150 else signal.SIGKILL)
        out, _ = process.communicate()
        statuses.append(process.returncode)
        if step == 150:
            assert process.returncode == 130
            assert f"{len(metrics(broken))} of 1000000; continue with --resume" in out
    assert -signal.SIGKILL in statuses
    command = ["train", recipe, "--set", f"train.steps={max(600, len(metrics(broken)) + 1)}", "--out"]
    result = grille.json(*command, whole, "--threads", 2)
    assert result["loss"] == metrics(whole)[-1]
    assert result["best"]["perplexity"] == min(metrics(whole, "valid_perplexity")) < 3
    assert grille.json(*command, broken, "--resume")["best"] == result["best"]
    assert same_bits(whole, broken)
    assert same_bits(whole, broken, "grille.safetensors")
    assert all(metrics(whole, key) == metrics(broken, key) for key in ("step", "loss", "valid_loss"))
    assert sorted(os.listdir(whole)) == sorted(os.listdir(broken))


def test_ranks_follow_one_process_and_a_lost_one_can_be_made_up_for(grille, tmp_path):
    recipe = small_recipe(
        tmp_path, NOISY | {"train.steps": 400, "train.save_every": 5, "train.schedule": "constant"}
    )
    one, two = tmp_path / "one", tmp_path / "two"
    grille.ok("train", recipe, "--out", one)
    launcher = start(grille, recipe, "--out", two, "--set", "train.steps=100000", ranks=2)
    wait_for_step(launcher, two, 25)
    with open(f"/proc/{launcher.pid}/task/{launcher.pid}/children") as children:
        os.kill(int(children.read().split()[-1]), signal.SIGKILL)
    launcher.communicate(timeout=60)
    assert launcher.returncode != 0
    assert metrics(two)[:20] == pytest.approx(metrics(one)[:20], abs=1e-4)
    steps = len(metrics(two)) + 10
    out = finish(
        start(grille, recipe, "--out", two, "--resume", "--json", "--set", f"train.steps={steps}", ranks=3)
    )
    assert json.loads(out)["step"] == steps
    assert metrics(two)[:400] == pytest.approx(metrics(one)[:steps], abs=1e-3)


def test_a_full_disk_or_a_bad_loss_leaves_the_last_good_checkpoint(grille, tmp_path):
    recipe, run = small_recipe(tmp_path, {"train.steps": 4}), tmp_path / "run"
    grille.ok("train", recipe, "--out", run)
    before = (run / "checkpoint.safetensors").read_bytes()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)  # noqa: E731
    message = grille.error(
        "train", recipe, "--out", run, "--resume", "--set", "train.steps=8", preexec_fn=limit
    )
    assert "cannot write" in message
    assert "checkpoint of step 4 is whole" in message
    assert (run / "checkpoint.safetensors").read_bytes() == before
    assert not list(run.glob(".grille*"))

    wild = {"train.lr": 1e6, "train.save_every": 1, "model.norm": "none"}
    message = grille.error(
        "train", small_recipe(tmp_path, wild | {"train.warmup": 0}), "--out", tmp_path / "wild"
    )
    assert "not finite" in message
    assert not (tmp_path / "wild/checkpoint.safetensors").exists()


def test_a_run_is_never_overwritten_or_resumed_as_another(grille, tmp_path):
    recipe, run = small_recipe(tmp_path), tmp_path / "run"
    first = grille.json("train", recipe, "--out", run)
    assert "--resume" in grille.error("train", recipe, "--out", run)
    assert "no run" in grille.error("train", recipe, "--out", tmp_path, "--resume")
    assert "train.lr was not given and is now 0.1" in grille.error(
        "train", recipe, "--out", run, "--resume", "--set", "train.lr=0.1"
    )
    assert grille.json("train", recipe, "--out", run, "--resume") == first
    write_rows(tmp_path / "train.jsonl", sentences(9, seed=5))
    assert "the training data" in grille.error("train", recipe, "--out", run, "--resume")
    config = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(config | {"format": 2}))
    assert "later version" in grille.error("train", recipe, "--out", run, "--resume")


def test_runs_that_build_on_each_other(grille, tmp_path):
    def command(name, *flags, **keys):
        base = NEW_MODEL if "model__from" in keys else {}
        recipe = small_recipe(
            tmp_path, base | {"train.steps": 2} | {k.replace("__", "."): v for k, v in keys.items()}
        )
        return "train", recipe, "--out", tmp_path / name, *flags

    def train(*arguments, **keys):
        grille.ok(*command(*arguments, **keys))

    def refusal(*arguments, **keys):
        return grille.error(*command(*arguments, **keys))

    rows = [{"text": text, "label": "abc"[len(text) % 3]} for text in sentences(30, longest=4)]
    labelled = {"objective": "classify", "data__train": write_rows(tmp_path / "rows.jsonl", rows)}
    fewer = labelled | {
        "data__train": write_rows(tmp_path / "fewer.jsonl", [row for row in rows if row["label"] != "a"])
    }
    train("base")
    train("other", seed=2)
    train("mean", model__from="base", model__pooling="mean", **labelled)
    train("again", model__from="mean", train__lr=0, **fewer)
    assert same_bits(tmp_path / "mean", tmp_path / "again", "grille.safetensors")
    assert (tmp_path / "mean/config.json").read_text() == (tmp_path / "again/config.json").read_text()
    assert "the pretrained model" in refusal(
        "mean", "--resume", model__from="other", model__pooling="mean", **labelled
    )

    train("last", model__from="base", **labelled)
    train("adapter", model__from="last", lora__rank=2)
    assert library.Model(tmp_path / "adapter").logits([1]).shape == (1, 257)
    train("last", "--resume", model__from="base", train__steps=5, **labelled)
    assert "has changed since" in grille.error("generate", "--model", tmp_path / "adapter")

    (tmp_path / "base/checkpoint.safetensors").unlink()
    assert "checkpoint is gone" in refusal("base", "--resume")
    assert "not finite" in refusal("wild", train__lr=1e20, model__norm="none")
    train("wild", "--resume")

"""Closed pipes, deleted caches, respelled recipes and diverging runs cost no work."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import ROOT
from release import fixtures
from runs import NEW_MODEL, metrics, same_bits, small_recipe, write_labelled

DIVERGING = {"train.lr": 1000, "train.clip": 0, "train.steps": 300}


def into_a_closed_pipe(grille, *arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        return subprocess.call([grille.path, *map(str, arguments)], stdout=pipe, stderr=pipe, timeout=600)


def test_a_closed_pipe_loses_no_training_and_no_file(grille, tmp_path):
    run = tmp_path / "run"
    recipe = small_recipe(tmp_path, {"train.warmup": 30, "model.max_length": 64})  # it warns before it trains
    assert into_a_closed_pipe(grille, "train", recipe, "--out", run) == 0
    assert len(metrics(run)) == 20
    data = ["--model", run, "--data", tmp_path / write_labelled(tmp_path / "rows.txt", (0, 1))]
    for command in [
        ["classify", *data, "--labels", "dog,cat"],
        ["eval", *data, "--task", "perplexity"],
        ["audit", "--model", run, "--lengths", 9],
    ]:
        assert into_a_closed_pipe(grille, *command, "--out", tmp_path / f"{command[0]}.json") == 0
        assert json.loads((tmp_path / f"{command[0]}.json").read_text())
    assert into_a_closed_pipe(grille, "check", "full", "--length", 4, "--layers", 1) == 1
    assert (
        into_a_closed_pipe(
            grille, "generate", "--model", run, "--prompt", "a", "--ignore-eos", "--max-tokens", 10**8
        )
        == 0
    )


def test_any_file_of_the_cache_may_be_deleted(grille, tmp_path):
    recipe = small_recipe(
        tmp_path, {"data.tokenizer": "words", "data.valid": "train.jsonl", "train.steps": 2}
    )
    grille.ok("train", recipe, "--out", tmp_path / "first")
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert len(files) > 6
    for index, path in enumerate(files):
        path.unlink(missing_ok=True)
        grille.ok("train", recipe, "--out", tmp_path / f"run{index}")
        assert same_bits(tmp_path / "first", tmp_path / f"run{index}")
        assert sorted(os.listdir(tmp_path / "first")) == sorted(os.listdir(tmp_path / f"run{index}"))


COMMON = """
seed=0 model.dropout=0 model.attention_dropout=0.0 model.init_std=0.02 model.sinks=false model.urpe=false
model.stablemask=false model.prefix_tokens=0 data.shuffle=true data.encoding=utf-8 data.special_tokens=false
train.batch=8 train.accumulate=1 train.final_lr=0 train.warmup=1 train.schedule=cosine
train.betas=[0.9,0.999] train.epsilon=1e-8 train.weight_decay=0.01 train.clip=1 train.eval_every=4
train.keep=best
"""
NEW = """
model.family=llama model.kv_heads=4 model.head_dim=8 model.max_length=24 model.norm=rms
model.norm_place=before model.gated=true model.activation=silu model.bias=false model.tied=true
model.residual=true model.attention_output=true model.positions=rope model.rope_theta=10000 train.lr=1e-3
data.tokenizer=bytes
"""
TEXT = "data.format=jsonl data.text_column=text data.pack=true"
SPELLED = {
    "next_token": (
        {},
        f"{NEW} {TEXT} objective=next_token mask=['causal','causal'] allow_leak=false "
        "unscored=0 data.eos=true model.vocab_size=257",
    ),
    "masked": ({"objective": "masked"}, f"{NEW} {TEXT} mask=full targets.share=0.15 targets.spans=false"),
    "permutation": (
        {"objective": "permutation"},
        f"{NEW} {TEXT} targets.share={1 / 6} permutation.orders=1 "
        "permutation.context=tied permutation.query_reads=previous permutation.memory=0",
    ),
    "lora": (
        NEW_MODEL
        | {
            "objective": "classify",
            "data.train": "rows.txt",
            "data.valid": "rows.txt",
            "model.from": "base",
            "lora.rank": 2,
        },
        "train.lr=3e-4 lora.alpha=4 model.pooling=last data.padding=removed data.pack=false "
        "data.format=pipes data.labels=[0,1] "
        "lora.targets=['q_proj','k_proj','v_proj','o_proj','gate_proj','up_proj','down_proj']",
    ),
}


@pytest.mark.parametrize("kind", SPELLED)
def test_spelling_out_the_defaults_gives_the_same_run(kind, grille, tmp_path):
    keys, own = SPELLED[kind]
    write_labelled(tmp_path / "rows.txt", (0, 1))
    grille.ok("train", small_recipe(tmp_path), "--out", tmp_path / "base")
    train = [
        "train",
        small_recipe(tmp_path, {"train.batch": None, "data.valid": "train.jsonl"} | keys),
        "--out",
    ]
    flags = [f"--set={key}" for key in f"{COMMON} {own}".split()]
    grille.ok(*train, tmp_path / "bare")
    grille.ok(*train, tmp_path / "spelled", *flags)
    assert same_bits(tmp_path / "bare", tmp_path / "spelled")
    grille.ok(*train, tmp_path / "bare", "--resume", *flags)
    grille.ok(*train, tmp_path / "spelled", "--resume")
    for change in ["train.clip=2", "mask=window(3)", "data.length=20", "seed=1"]:
        assert (
            "cannot resume"
            in grille.run(*train, tmp_path / "bare", "--resume", *flags, "--set", change).stderr
        )


@pytest.mark.parametrize(
    "change", ["data.eos=false", "data.format=lines", "model.norm=layer", "train.eval_every=3"]
)
def test_a_key_that_changes_the_run_is_named(change, grille, tmp_path):
    command = ["train", small_recipe(tmp_path, {"data.valid": "train.jsonl"}), "--out", tmp_path / "run"]
    grille.ok(*command)
    assert (
        f"{change.partition('=')[0]} was not given"
        in grille.run(*command, "--resume", "--set", change, "--set", "seed=0").stderr
    )


def test_a_released_run_resumes_under_another_spelling(grille, tmp_path):
    fixtures.unpack(ROOT / "tests/releases/a9ca304/stored", tmp_path)
    command = "train stopped.toml --out runs/stopped --resume --set train.steps=400 --set train.batch=8"
    assert fixtures.result_of(grille.path, command, tmp_path)["json"]["finished"]


@pytest.mark.parametrize(
    "keys",
    [
        {"train.save_every": 1},
        {"train.save_every": 1, "train.lr": 1e20},
        {},
        {"data.valid": "train.jsonl", "train.eval_every": 1},
    ],
)
def test_the_advice_after_a_nan_works(keys, grille, tmp_path):
    command = ["train", small_recipe(tmp_path, DIVERGING | keys), "--out", tmp_path / "run"]
    advice = grille.error(*command)
    if "--resume and a lower train.lr" not in advice:
        assert "Start again in a new folder" in advice
        shutil.rmtree(tmp_path / "run")
    grille.ok(*command, "--resume", "--set", "train.lr=1e-3", "--set", "train.steps=60")
    assert len(metrics(tmp_path / "run")) == 60
    assert "train.lr" in grille.error(*command, "--resume", "--set", "train.lr=1e-4")


@pytest.mark.parametrize("baseline", ["calm", "wild"])
def test_a_diverging_arm_does_not_cost_a_study_its_report(baseline, grille, tmp_path):
    keys = {f"arms.wild.{key}": value for key, value in DIVERGING.items()} | {"arms.wild.train.save_every": 1}
    keys |= {
        "seeds": [1, 2],
        "baseline": baseline,
        "data.valid": "train.jsonl",
        "arms.calm.mask": "causal",
        "arms.narrow.mask": "window(2)",
    }
    keys |= {"eval.task": "perplexity", "eval.data": "train.jsonl", "metrics": ["loss", "loss_by_position"]}
    command = ["compare", small_recipe(tmp_path, keys), "--out", tmp_path / "out"]
    results = grille.json(*command)
    wild, narrow = (results["arms"][name]["loss"] for name in ["wild", "narrow"])
    assert (wild["verdict"], wild["mean"], wild["values"]) == ("diverged", None, [None, None])
    assert 0 < narrow["mean"] < 6
    assert (
        (narrow["difference"] is None) == (baseline == "wild") == ("baseline diverged" in narrow["verdict"])
    )
    assert sum("diverged: the" in warning for warning in results["warnings"]) == 2
    assert "diverged" in (tmp_path / "out/report.html").read_text()
    assert "nan" not in grille.ok(*command).stdout.partition("The report")[0]
    lower = ["--set", "arms.wild.train.lr=1e-3"]
    assert "Delete that run" in grille.run(*command, *lower).stderr
    shutil.rmtree(tmp_path / "out/runs/wild")
    assert grille.json(*command, *lower)["arms"]["wild"]["loss"]["mean"] < 6

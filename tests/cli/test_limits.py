"""Oversized and deeply nested input is refused quickly, under a cap on memory and processor time."""

import json
import os
import resource

import pytest
from runs import small_recipe
from tiny_models import random_model


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


CAPS = {"preexec_fn": capped, "env": {"OMP_NUM_THREADS": "2"}}


@pytest.mark.parametrize(
    "mask", ["(" * 10**5, "~" * 10**5 + "full", "documents([1]," * 8000, "full|" * 20000 + "full"], ids=len
)
def test_a_deep_or_long_mask_is_refused(mask, grille):
    result = grille.run("show", mask, "--length", 4, **CAPS)
    assert result.returncode == 2
    assert "more than" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 10**6,
        "a" + ".a" * 10**6 + " = 1",
        "[a" + ".a" * 100 + "]",
        "a = " + "{b=" * 10**5,
        "#" * (17 << 20),
    ],
    ids=len,
)
def test_a_deep_or_huge_recipe_is_refused(text, grille, tmp_path):
    (tmp_path / "recipe.toml").write_text(text)
    message = grille.error("train", tmp_path / "recipe.toml", "--out", tmp_path / "run", **CAPS)
    assert "depth" in message or "limit" in message


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json", "rows.jsonl"])
def test_deep_json_is_refused_wherever_it_lies(name, grille, tmp_path):
    random_model("llama").save_pretrained(tmp_path)
    (tmp_path / "rows.jsonl").write_text(json.dumps({"text": "a"}))
    deep = b'{"text":' * 10**6
    (tmp_path / name).write_bytes(len(deep).to_bytes(8, "little") * name.endswith("tensors") + deep)
    message = grille.error(
        "classify", "--model", tmp_path, "--data", tmp_path / "rows.jsonl", "--labels", "a,b", **CAPS
    )
    assert name in message
    assert "nested deeper than the limit of 128" in message


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (
            {"model.width": 8192, "model.heads": 64, "model.layers": 100},
            "training this model needs at least 1288.9 GB",
        ),
        (
            {
                "model.width": 256,
                "model.layers": 8,
                "data.length": 512,
                "train.batch": 512,
                "data.train": "long.txt",
            },
            "train.accumulate",
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_its_size(keys, cause, grille, tmp_path):
    (tmp_path / "long.txt").write_text("abc " * 10**5)
    message = grille.error("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run", **CAPS)
    assert cause in message
    assert "may use 1.1 GB" in message


def test_xlnets_memory_is_linear_in_the_length(grille, tmp_path):
    """A dense bias would take 2.1 GB here, where the cap is 1.1."""
    (tmp_path / "long.txt").write_text("abc " * 1100)
    keys = {"model.family": "xlnet", "objective": "permutation", "model.heads": 8, "model.layers": 4}
    keys |= {"data.length": 4096, "data.train": "long.txt", "data.shuffle": False, "mask": "band(64, 64)"}
    keys |= {"train.steps": 1, "train.batch": 1}
    assert (
        grille.json("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run", **CAPS)["tokens"]
        == 4096
    )


def test_the_default_threads_follow_the_affinity(grille, tmp_path):
    study = small_recipe(tmp_path, {"seeds": [1], "arms.one.mask": "causal"})
    one_core = lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # noqa: E731
    assert grille.json("compare", study, "--out", tmp_path / "out", preexec_fn=one_core)["machine"].endswith(
        " 1 threads"
    )


def test_threads_that_cannot_start_are_an_error_and_no_finding(grille, any_model, tmp_path):
    (tmp_path / "rows.txt").write_text("a cat\n")
    command = ["classify", "--model", any_model, "--data", tmp_path / "rows.txt", "--labels", "bad,good"]
    result = grille.run(*command, "--threads", 1024, preexec_fn=capped, env={"OMP_STACKSIZE": "8M"})
    assert result.returncode == 2
    assert "fewer --threads" in result.stderr

"""What a run leaves, how it stops and goes on, and what it refuses."""

import json
import math
import os
import random
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
import sentencepiece
import transformers
from conftest import ROOT
from runs import metrics, same_bits, sentences, small_recipe, stored, write_recipe, write_rows

import grille as library

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
LOOPBACK = "--mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
NOISY = {
    "model.dropout": 0.1,
    "model.attention_dropout": 0.1,
    "model.sinks": True,
    "data.valid": "train.jsonl",
    "train.eval_batches": 3,
}


def start(grille, *arguments, ranks=0):
    launcher = [*MPIRUN.split(), *LOOPBACK.split(), "-n", str(ranks)] if ranks else []
    command = [*launcher, grille.path, "train", *map(str, arguments), "--threads", "1"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return out


def wait_for_step(process, run, step):
    while not (run / "metrics.jsonl").exists() or (run / "metrics.jsonl").read_text().count('"lr"') < step:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_kills_and_ctrl_c_lead_to_the_bits_of_an_unbroken_run(grille, tmp_path):
    recipe = small_recipe(
        tmp_path, NOISY | {"train.steps": 600, "train.save_every": 7, "train.eval_every": 10}
    )
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    result = grille.json("train", recipe, "--out", whole, "--threads", 2)
    assert result["loss"] == metrics(whole)[-1]
    assert result["best"]["perplexity"] == min(metrics(whole, "valid_perplexity")) < 3
    chooser = random.Random(0)
    for step in range(0, 330, 30):
        process = start(grille, recipe, "--out", broken, "--resume")
        wait_for_step(process, broken, step) if step else None
        time.sleep(chooser.uniform(0, 0.01))
        process.send_signal(signal.SIGINT if step == 150 else signal.SIGKILL)
        out, _ = process.communicate()
        if step == 150:
            assert process.returncode == 130
            assert f"{len(metrics(broken))} of 600; continue with --resume" in out
    assert grille.json("train", recipe, "--out", broken, "--resume")["best"] == result["best"]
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


@pytest.mark.parametrize(
    "mask", ["full", "dilated(2)", "band(3, 1)", "block_causal(4)", "causal | global_tokens([0])"]
)
def test_a_leaking_mask_is_refused_with_its_path(mask, grille, tmp_path):
    message = grille.error("train", small_recipe(tmp_path), "--mask", mask, "--out", tmp_path / "run")
    assert " reads " in message
    assert "allow_leak" in message
    assert not (tmp_path / "run").exists()


def test_only_a_leak_predicts_random_bits(grille, tmp_path):
    chooser = random.Random(0)
    (tmp_path / "bits.txt").write_text("".join(chooser.choices("01", k=60000)))
    keys = {
        "data.train": "bits.txt",
        "model.positions": "learned",
        "train.steps": 150,
        "train.lr": 0.01,
        "train.batch": 16,
    }
    for name, options in {
        "causal": {},
        "prefix": {"mask": "causal | prefix(12)"},
        "leak": {"mask": "band(0, 1)", "allow_leak": True},
    }.items():
        loss = grille.json("train", small_recipe(tmp_path, keys | options), "--out", tmp_path / name)["loss"]
        assert loss < 0.1 if name == "leak" else loss == pytest.approx(math.log(2), abs=0.03)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"train.step": 3}, "Did you mean 'train.steps'"),
        ({"lr": 3}, "Did you mean 'train.lr'"),
        ({"train.steps": "many"}, "a whole number"),
        ({"train.epochs": 1}, "either train.steps or train.epochs"),
        ({"train.batch": 0}, "train.batch must be at least 1"),
        ({"model.dropout": 1}, "below 1"),
        ({"model.heads": 5}, "do not divide"),
        ({"model.kv_heads": 3}, "3 key and value heads"),
        ({"model.positions": "rop"}, "Did you mean 'rope'"),
        ({"model.family": "lama"}, "Did you mean 'llama'"),
        ({"model.gamma": 0.5}, "only with model.stablemask"),
        ({"model.stablemask": True, "mask": "causal | prefix(3)"}, "StableMask stands in for the future"),
        ({"model.from": "base"}, "not with model.from"),
        ({"lora.rank": 2}, "with model.from"),
        ({"mask": "documents([12, 12], causal)"}, "Documents come from the data"),
        ({"mask": ["causal"] * 3}, "3 masks for 2 layers"),
        ({"data.train": "nowhere.txt"}, "no such file"),
        ({"data.text_column": "body"}, "line 1: data.text_column 'body' is not among 'text'"),
        ({"model.vocab_size": 100}, "257 tokens but the model has 100"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(changes, named, grille, tmp_path):
    assert named in grille.error("train", small_recipe(tmp_path, changes), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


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


def test_runs_that_build_on_each_other(grille, tmp_path):
    def train(name, *flags, **keys):
        base = dict.fromkeys(["model.width", "model.layers", "model.heads"]) if "model__from" in keys else {}
        recipe = small_recipe(
            tmp_path, base | {"train.steps": 2} | {k.replace("__", "."): v for k, v in keys.items()}
        )
        return grille.run("train", recipe, "--out", tmp_path / name, *flags)

    rows = [{"text": text, "label": "abc"[len(text) % 3]} for text in sentences(30)]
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
    assert (
        "the pretrained model"
        in train("mean", "--resume", model__from="other", model__pooling="mean", **labelled).stderr
    )

    train("last", model__from="base", **labelled)
    train("adapter", model__from="last", lora__rank=2)
    assert library.Model(tmp_path / "adapter").logits([1]).shape == (1, 257)
    train("last", "--resume", model__from="base", train__steps=5, **labelled)
    assert "has changed since" in grille.error("generate", "--model", tmp_path / "adapter")

    (tmp_path / "base/checkpoint.safetensors").unlink()
    assert "checkpoint is gone" in train("base", "--resume").stderr
    assert train("wild", train__lr=1e20, model__norm="none").returncode == 2
    assert train("wild", "--resume").returncode == 0


def test_a_corpus_of_several_blocks_is_read_whole_and_tokenized_once(grille, tmp_path):
    (tmp_path / "big.txt").write_bytes((b"x" * 200 + b" caf\xe9\r\n<end>\r\n") * 81000)
    recipe = small_recipe(tmp_path, {"data.train": "big.txt", "data.separator": "<end>", "train.steps": 1})
    assert "Windows-1252" in grille.ok("train", recipe, "--out", tmp_path / "a").stderr
    (path,) = tmp_path.glob("cache/*/tokens")
    assert (
        np.fromfile(path, np.int32)[2:].reshape(81000, -1) == [*("x" * 200 + " café\n").encode(), 256]
    ).all()
    assert grille.ok("train", recipe, "--out", tmp_path / "b").stderr == ""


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


def test_a_mask_with_data_is_stored_in_the_model(grille, tmp_path):
    np.save(tmp_path / "mask.npy", library.Mask("window(3)").to_dense(24))
    for name, mask in [("file", 'matrix("mask.npy")'), ("text", "window(3)")]:
        grille.ok("train", small_recipe(tmp_path, {"mask": mask}), "--out", tmp_path / name)
    (tmp_path / "mask.npy").unlink()
    texts = [
        grille.json("generate", "--model", tmp_path / name, "--max-tokens", 30, "--ignore-eos")
        for name in ("file", "text")
    ]
    assert (texts[0]["stop"], texts[0]["tokens"]) == ("context", texts[1]["tokens"][:24])


@pytest.mark.parametrize("pooling", ["last", "first", "mean"])
def test_a_classifier_learns_and_the_best_one_is_kept(pooling, grille, tmp_path):
    for seed, name in enumerate(["rows.txt", "dev.txt"]):
        (tmp_path / name).write_text(
            "".join(f"{int('cat' in text)} ||| {text}\n" for text in sentences(300, seed))
        )
    keys = {
        "objective": "classify",
        "mask": "full",
        "model.pooling": pooling,
        "data.tokenizer": "words",
        "data.train": "rows.txt",
    }
    keys |= {"data.valid": "dev.txt", "train.steps": 100, "train.batch": 16, "train.lr": 3e-3}
    best = grille.json("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")["best"]
    arguments = ["classify", "--model", tmp_path / "run", "--data", tmp_path / "dev.txt"]
    plain = grille.json(*arguments)
    assert plain["accuracy"] == best["accuracy"] == max(metrics(tmp_path / "run", "valid_accuracy")) > 0.97
    masked = grille.json(*arguments, "--labels", "no,yes", "--padding", "masked", "--pad-side", "left")
    assert np.allclose(masked["scores"], plain["scores"], atol=1e-4)
    assert "template" in grille.error(*arguments, "--template", "{text} is")


def test_a_tagger_learns_a_label_for_each_word(grille, tmp_path):
    rows = [
        {
            "tokens": words,
            "labels": [None, *("after-cat" if word == "cat" else "other" for word in words[:-1])],
        }
        for words in map(str.split, sentences(400))
    ]
    keys = {
        "objective": "tag",
        "data.train": write_rows(tmp_path / "tags.jsonl", rows),
        "data.tokenizer": "words",
    }
    grille.ok(
        "train",
        small_recipe(tmp_path, keys | {"train.steps": 300, "train.batch": 16, "train.lr": 5e-3}),
        "--out",
        tmp_path / "run",
    )
    (tmp_path / "new.txt").write_text("a cat sat on a mat\n")
    out = grille.ok("tag", "--model", tmp_path / "run", "--data", tmp_path / "new.txt").stdout
    assert out.split()[1:] == ["cat/other", "sat/after-cat", "on/other", "a/other", "mat/other"]
    assert (
        grille.json("tag", "--model", tmp_path / "run", "--data", tmp_path / "tags.jsonl")["accuracy"] > 0.98
    )
    rows[2]["labels"].append("other")
    keys["data.train"] = write_rows(tmp_path / "tags.jsonl", rows)
    assert "line 3" in grille.error("train", small_recipe(tmp_path, keys), "--out", tmp_path / "bad")


@pytest.mark.parametrize("option", [["finetune"], ["lora", "--use_attn_mask", "--lora_rank", 2]])
def test_run_llama_fine_tunes_a_checkpoint_file(option, program, data, tmp_path):
    reviews = ROOT / "examples/reviews.txt"
    files = [
        "--train",
        reviews,
        "--dev",
        reviews,
        "--test",
        reviews,
        "--dev_out",
        "dev.txt",
        "--test_out",
        "test.txt",
    ]
    out = (
        program("run_llama")
        .ok(
            *[
                "--pretrained-model-path",
                data / "stories260K/stories260K.bin",
                "--label-names",
                "bad,good",
                *files,
            ],
            *["--epochs", 30, "--lr", 3e-3, "--option", *option],
            cwd=tmp_path,
            env={"GRILLE_CACHE": str(tmp_path)},
        )
        .stdout
    )
    assert "dev acc :: 1.000" in out
    assert len((tmp_path / "test.txt").read_text().splitlines()) == 6


def test_run_llama_generates(program, grille, data, tmp_path):
    model = data / "stories260K/stories260K.bin"
    program("run_llama").ok(
        "--option", "generate", "--pretrained-model-path", model, "--prompt", "One day", cwd=tmp_path
    )
    greedy = grille.json("generate", "--model", model, "--prompt", "One day", "--max-tokens", 75)["text"]
    texts = [(tmp_path / f"generated-sentence-temp-{n}.txt").read_text() for n in (0, 1)]
    assert texts[0] == f"One day{greedy}\n" != texts[1]


def test_the_example_recipe_runs(grille, tmp_path):
    overrides = ["--set", "train.steps=2", "--set", f"data.cache={tmp_path}"]
    assert grille.json("train", *overrides, ROOT / "examples/recipes/tiny.toml", "--out", tmp_path / "run")[
        "finished"
    ]
    assert "line 2" in grille.error("train", write_recipe(tmp_path, {"a b": 1}), "--out", tmp_path / "x")


def test_a_final_rate_above_the_default_one_is_refused(grille, tmp_path):
    recipe = small_recipe(tmp_path, {"train.final_lr": 0.01})
    assert "which is 0.001" in grille.error("train", recipe, "--out", tmp_path / "run")


def test_a_path_that_looks_like_a_flag_keeps_its_name_in_a_message(grille, tmp_path):
    recipe = small_recipe(tmp_path, {"data.train": "a--format.txt"})
    assert "a--format.txt" in grille.error("train", recipe, "--out", tmp_path / "run")


def test_a_label_for_each_row_draws_a_warning(grille, tmp_path):
    (tmp_path / "rows.txt").write_text("nice film ||| good\nawful ||| bad\n")
    keys = {"objective": "classify", "data.train": "rows.txt", "data.format": "pipes"}
    assert (
        "2 labels for 2 rows"
        in grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run").stderr
    )

"""Writes recipes, runs them, and reads what they leave."""

import json
import random
import subprocess

import torch
from safetensors.torch import load_file

EOS = 256
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
LOOPBACK = "--mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
NEW_MODEL = dict.fromkeys(["model.width", "model.layers", "model.heads"])  # left out beside model.from
WORDS = ["the", "cat", "dog", "sat", "ran", "on", "a", "mat", "far", "café"]


def sentences(count, seed=0, longest=9):
    chooser = random.Random(seed)
    return [" ".join(chooser.choices(WORDS, k=chooser.randint(1, longest))) for _ in range(count)]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path.name


def write_labelled(path, values):
    """A text's label is `values[1]` if it has a cat, and else `values[0]`."""
    path.write_text("".join(f"{values['cat' in text]} ||| {text}\n" for text in sentences(25)))
    return path.name


def write_recipe(folder, keys):
    """`keys` are dotted; None leaves one out."""
    keys = {"data.cache": "cache", **keys}
    (folder / "recipe.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None)
    )
    return folder / "recipe.toml"


def small_recipe(folder, changes=None):
    keys = {
        "model.width": 32,
        "model.layers": 2,
        "model.heads": 4,
        "data.train": write_rows(folder / "train.jsonl", [{"text": text} for text in sentences(200)]),
        "data.length": 24,
        "train.steps": 20,
        "train.batch": 4,
    }
    return write_recipe(folder, keys | (changes or {}))


def small_study(folder, changes=None, arms='[arms.causal]\n[arms.narrow]\nmask = "window(2)"\n'):
    valid = write_rows(
        folder / "valid.jsonl", [{"text": text + ", yes."} for text in sentences(12, seed=1, longest=3)]
    )
    path = small_recipe(folder, {"seeds": [1, 2, 3], "data.valid": valid} | (changes or {}))
    path.write_text(path.read_text() + arms)
    return path


def start(grille, *arguments, ranks=0, command="train"):
    launcher = [*MPIRUN.split(), *LOOPBACK.split(), "-n", str(ranks)] if ranks else []
    words = [*launcher, grille.path, command, *map(str, arguments), "--threads", "1"]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def metrics(run, key="loss"):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [row[key] for row in rows if key in row]


def stored(run, kind):
    """The checkpoint's `weights`, `means` or `squares`."""
    tensors = load_file(run / "checkpoint.safetensors")
    return {
        name.removeprefix(kind + "."): tensor
        for name, tensor in tensors.items()
        if name.startswith(kind + ".")
    }


def same_bits(one, other, file="checkpoint.safetensors"):
    first, second = load_file(one / file), load_file(other / file)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def packed_batches(texts, length, rows):
    """As docs/training.md defines them, in the file's order: lists of (inputs, targets)."""
    batch = []
    for text in texts:
        ids = [*text.encode(), EOS]
        for start in range(0, len(ids) - 1, length):
            targets = ids[start + 1 : start + 1 + length]
            if sum(len(own) for _, own in batch) + len(targets) > rows * length:
                yield batch
                batch = []
            batch.append((ids[start : start + len(targets)], targets))
    yield batch

"""Small runs and a study as a release stores them, and what its commands then print."""

import json
import os
import random
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = "@HERE@"  # stands for the folder's own path, which an adapter holds
NEW = {"model.width": 8, "model.layers": 2, "model.heads": 2, "data.tokenizer": "words"}
TEXT = {"data.train": "text.jsonl", "data.valid": "text.jsonl"}
LABELS = {"objective": "classify", "data.train": "labels.csv", "data.valid": "labels.csv"}
LORA = {"model.from": "runs/llama", "lora.rank": 2}
OWN = {"mask": ["window(4)", "causal"], "model.stablemask": True, "model.prefix_tokens": 1}

GENERATE = [
    "generate --prompt 'the cat' --max-tokens 6 --ignore-eos",
    "generate --prompt a --prompt 'a dog' --max-tokens 6 --seed 3 --top-k 4",
    "eval --task perplexity --data text.jsonl --length 8 --by-position",
]
FILL = ["fill --text 'the [MASK] sat' --top-k 2", "eval --task cloze --data text.jsonl --limit 20"]
CLASSIFY = ["classify --data labels.csv"]
ZERO_SHOT = [
    "classify --data labels.csv --labels dog,cat --template '{text} a'",
    "eval --task choice --data items.jsonl",
    "tokenize --data text.jsonl",
    "audit --lengths 9 --checks future",
]

# Each run's recipe, and the commands that open it.
RUNS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "llama": (NEW | TEXT, GENERATE + ZERO_SHOT),
    "gpt2": (NEW | TEXT | {"model.family": "gpt2", "data.tokenizer": "bytes"}, GENERATE),
    "bloom": (
        NEW | TEXT | {"model.family": "bloom", "data.tokenizer": "sentencepiece", "data.vocab_size": 300},
        GENERATE,
    ),
    "stablemask": (NEW | TEXT | OWN, GENERATE),
    "terms": (NEW | TEXT | {"model.positions": "t5", "model.sinks": True, "model.urpe": True}, GENERATE),
    "bert": (NEW | TEXT | {"model.family": "bert", "objective": "masked"}, FILL),
    "xlnet": (NEW | TEXT | {"model.family": "xlnet", "objective": "permutation"}, FILL),
    "classifier": (NEW | LABELS | {"data.labels": ["dog", "cat"], "data.label_values": [0, 1]}, CLASSIFY),
    "encoder": (LABELS | {"model.from": "runs/bert", "model.pooling": "mean"}, CLASSIFY),
    "tagger": (NEW | {"objective": "tag", "data.train": "tags.jsonl"}, ["tag --data tags.jsonl"]),
    "lora": (LORA | TEXT, GENERATE),
    "lora-classifier": (LORA | LABELS, CLASSIFY),
    "stopped": (NEW | TEXT | {"model.dropout": 0.1, "train.steps": 10**6}, GENERATE),
}

STUDY = """title = "A window"
about = "Two arms in two cases."
seeds = [1, 2]
baseline = "causal"
metrics = ["loss", "prefix_accuracy", "loss_by_position", "first_token_attention"]
loss_lines = { "ln 2" = 0.693 }
folder = "."
data_note = "It lies beside the study."
model = { width = 4, layers = 1, heads = 1 }
data = { train = "text.jsonl", valid = "text.jsonl", tokenizer = "words", length = 6 }
train = { steps = 4, lr = 0.02 }
eval.text = { task = "perplexity", data = "text.jsonl", length = 6, stride = 3, metrics = ["loss"] }
eval.items = { task = "choice", data = "items.jsonl" }
eval.labels = { task = "classify", data = "labels.csv", labels = ["dog", "cat"], template = "{text} a" }
cases.rope = { model.positions = "rope" }
arms.causal = {}
arms.window = { mask = "window(2)" }
"""


def write_inputs(folder: Path) -> None:
    chooser = random.Random(0)
    words = ["the", "a", "cat", "dog", "sat", "ran", "café"]
    texts = [" ".join(chooser.choices(words, k=chooser.randint(2, 7))) for _ in range(12)]
    rows: dict[str, list[dict[str, Any]]] = {
        "text": [{"text": text} for text in texts],
        "tags": [{"tokens": text.split(), "labels": [len(word) for word in text.split()]} for text in texts],
        "items": [{"question": text, "choices": ["cat", "a dog"], "answer": len(text) % 2} for text in texts],
    }
    for name, own in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    table = "".join(f"{text},{float('cat' in text)}\n" for text in texts)  # as pandas writes it
    (folder / "labels.csv").write_text("text,label\n" + table, "utf-8")
    (folder / "study.toml").write_text(STUDY)
    for name, (own_keys, _) in RUNS.items():
        keys = {"data.length": 16, "train.steps": 6, "train.lr": 0.02} | own_keys
        (folder / f"{name}.toml").write_text("".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys))


def start(program: Path, command: str, folder: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [program, *shlex.split(command), "--json"],
        cwd=folder,
        env=os.environ | {"GRILLE_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )


def result_of(program: Path, command: str, folder: Path) -> dict[str, Any]:
    with start(program, command, folder) as process:
        printed = process.communicate()[0]
    return {"command": command, "status": process.returncode, "json": json.loads(printed or "null")}


def copy_replacing(source: Path, target: Path, old: str, new: str) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("cache", ".*"), dirs_exist_ok=True)
    for path in target.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def unpack(stored: Path, folder: Path) -> None:
    copy_replacing(stored, folder, HERE, str(folder))


def train_all(program: Path, folder: Path) -> list[str]:
    """Returns the commands that open and resume the runs."""
    commands = []
    for name, (_, own) in RUNS.items():
        train = f"train {name}.toml --out runs/{name}"
        metrics = folder / "runs" / name / "metrics.jsonl"
        with start(program, train, folder) as process:
            while name == "stopped" and process.poll() is None:
                if metrics.exists() and metrics.stat().st_size > 0:
                    process.terminate()
                    break
                time.sleep(0.001)
            step = json.loads(process.communicate()[0])["step"]
        commands += [f"{command} --model runs/{name}" for command in own]
        commands.append(f"{train} --resume --set train.steps={step + 3}")
    return commands


def record(program: Path, stored: Path) -> list[dict[str, Any]]:
    """Fills the folder `stored`, and returns the result of each command on a new copy of it."""
    commands = [
        "show 'causal & window(3)' --length 8",
        "check 'causal | prefix(3)' --length 8 --layers 2 --unscored 1",
        "check causal --length 8 --layers 1",
        "compare study.toml --out study",
        "compare study.toml --out study --set 'seeds=[1, 2, 3]'",
    ]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        result_of(program, commands[3], Path(name))
        commands += train_all(program, Path(name))
        copy_replacing(Path(name), stored, name, HERE)
    results = []
    for command in commands:
        with tempfile.TemporaryDirectory() as name:
            unpack(stored, Path(name))
            results.append(result_of(program, command, Path(name)))
            if results[-1]["json"] is None:
                raise SystemExit(f"record-release: grille {command} failed.")
    return results

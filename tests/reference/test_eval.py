"""`grille eval`, the lm-eval class and decoding, against lm-evaluation-harness and transformers."""

import json
import math
import os
import subprocess

import datasets
import lm_eval
import numpy as np
import pytest
import torch
import yaml
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from runs import small_recipe, write_rows
from tiny_models import load, random_model

import grille as library
from grille.lm_eval import GrilleLM

ITEMS = 6


def hub_row(task, row):
    """A row of the shared files as the hub has it."""
    if task in ("arc", "openbookqa"):
        stem = (
            {"question": row["query"].removeprefix("Question: ")}
            if task == "arc"
            else {"question_stem": row["query"]}
        )
        return stem | {
            "choices": {"text": row["choices"], "label": list("ABCD")},
            "answerKey": "ABCD"[row["gold"]],
        }
    if task == "winogrande":
        start = os.path.commonprefix(row["context_options"]).rpartition(" ")[0] + " "
        options = {
            f"option{n + 1}": text.removeprefix(start) for n, text in enumerate(row["context_options"])
        }
        return options | {"sentence": f"{start}_ {row['continuation']}", "answer": str(row["gold"] + 1)}
    return row


def harness_task(name, rows):
    """The harness's own task, on these rows."""
    path = os.path.join(os.path.dirname(lm_eval.__file__), "tasks", name)

    def function(loader, node):
        module, attribute = node.value.split(".")
        return getattr(
            __import__(f"lm_eval.tasks.{os.path.dirname(name)}.{module}", fromlist=[attribute]), attribute
        )

    loader = type("Loader", (yaml.SafeLoader,), {})
    loader.add_constructor("!function", function)
    with open(path) as file:
        config = yaml.load(file, loader)
    table = datasets.Dataset.from_list(rows)
    splits = datasets.DatasetDict(train=table, validation=table, test=table)
    return config | {"custom_dataset": lambda **_: splits}


def run_harness(model, task):
    result = lm_eval.simple_evaluate(
        model, tasks=[task], task_manager=lm_eval.tasks.TaskManager(include_defaults=False), bootstrap_iters=2
    )
    return result["results"][task["task"]], result["samples"][task["task"]]


@pytest.fixture(scope="module")
def peer(gpt2):
    return HFLM(str(gpt2), device="cpu", dtype="float32", batch_size=16)


@pytest.mark.parametrize(
    ("task", "file", "name"),
    [
        ("lambada", "lambada_test", "lambada/lambada_openai.yaml"),
        ("piqa", "piqa", "piqa/piqa.yaml"),
        ("arc", "arc_easy", "arc/arc_easy.yaml"),
        ("openbookqa", "openbook_qa", "openbookqa/openbookqa.yaml"),
        ("winogrande", "winogrande", "winogrande/default.yaml"),
    ],
)
def test_items_and_metrics_are_the_harnesss(task, file, name, peer, gpt2, data, tmp_path):
    path = data / f"tasks/{file}.jsonl"
    rows = [hub_row(task, json.loads(line)) for line in path.read_text().splitlines()[:ITEMS]]
    if task == "piqa":
        rows = [
            row | {"label": int(label)}
            for row, label in zip(rows, (data / "tasks/piqa-labels.lst").read_text().split(), strict=False)
        ]
    metrics, samples = run_harness(peer, harness_task(name, rows))
    model = library.Model(gpt2)
    ours = model.evaluate(task, path, limit=ITEMS)
    for item, sample in zip(ours["items"], samples, strict=True):
        assert item["scores"] == pytest.approx([score for score, _ in sample["filtered_resps"]], abs=1e-3)
        assert item["correct"] == sample["acc"]
    for key in {"acc", "acc_stderr", "acc_norm", "acc_norm_stderr", "perplexity"}:
        if f"{key},none" in metrics:
            assert ours[key] == pytest.approx(metrics[f"{key},none"], rel=1e-3), key
    assert model.evaluate(task, tmp_path / write_rows(tmp_path / "hub.jsonl", rows)) == ours
    if task == "arc":

        def choices(row):
            return [
                {"text": text, "label": label} for text, label in zip(*row["choices"].values(), strict=True)
            ]

        original = [
            {"question": {"stem": row["question"], "choices": choices(row)}, "answerKey": row["answerKey"]}
            for row in rows
        ]
        assert model.evaluate(task, tmp_path / write_rows(tmp_path / "ai2.jsonl", original)) == ours
        assert run_harness(GrilleLM(model), harness_task(name, rows))[0]["acc_norm,none"] == ours["acc_norm"]


def requests(*each):
    return [Instance("loglikelihood", {}, arguments, 0) for arguments in each]


def test_the_harness_class_answers_as_transformers_does(gpt2):
    ours, theirs = (
        GrilleLM(gpt2, max_length=16),
        HFLM(str(gpt2), device="cpu", dtype="float32", max_length=16),
    )
    long = "The quick brown fox jumps over the dog, and then it runs into the wood, where it lives with its"

    pairs = requests(("", "Hello there"), (long, " mother."), ("New York ", "City"), (long, " a b c"))
    for one, other in zip(ours.loglikelihood(pairs), theirs.loglikelihood(pairs), strict=True):
        assert one == (pytest.approx(other[0], abs=1e-3), other[1])
    assert ours.loglikelihood_rolling(requests((long,))) == pytest.approx(
        theirs.loglikelihood_rolling(requests((long,))), abs=1e-3
    )
    prompts = requests(
        (long, {"until": ["."], "max_gen_toks": 6}),
        ("One, two,", {"until": [" five"], "max_gen_toks": 8, "do_sample": False}),
    )
    assert ours.generate_until(prompts) == theirs.generate_until(prompts)


@pytest.mark.parametrize(("bos", "stride"), [("document", 64), ("none", 40), ("window", 63)])
def test_perplexity_is_transformers_under_the_same_method(bos, stride, peer, grille, gpt2, data, tmp_path):
    text = (data / "text/wiki.test.raw").read_text()[:800]
    (tmp_path / "text.txt").write_text(text)
    options = [
        "--task",
        "perplexity",
        "--data",
        tmp_path / "text.txt",
        "--length",
        64,
        "--stride",
        stride,
        "--bos",
        bos,
    ]
    ours = grille.json("eval", "--model", gpt2, *options, "--by-position")
    ids = [50256] * (bos != "none") + peer.tokenizer(text).input_ids
    losses = {}
    for start in range(0, len(ids) - 1, stride):
        window = torch.tensor(ids[start : start + 65])
        inputs = torch.cat([torch.tensor([50256]) if bos == "window" else window[:1], window[1:-1]])
        with torch.no_grad():
            each = torch.nn.functional.cross_entropy(
                peer.model(inputs[None]).logits[0], window[1:], reduction="none"
            )
        losses = {start + at: (at, loss) for at, loss in enumerate(each.tolist())} | losses
    total = sum(loss for _, loss in losses.values())
    assert ours["tokens"] == len(losses) == len(ids) - 1
    assert ours["perplexity"] == pytest.approx(math.exp(total / len(losses)), rel=1e-4)
    assert ours["loss_by_position"][63] == pytest.approx(
        np.mean([loss for at, loss in losses.values() if at == 63]), abs=1e-3
    )
    assert ours["method"] == {"length": 64, "stride": stride, "bos": bos, "unscored": 0}
    if bos != "none":
        assert ours["bits_per_byte"] == pytest.approx(total / math.log(2) / len(text.encode()), rel=1e-4)
        assert ours["word_perplexity"] == pytest.approx(math.exp(total / len(text.split())), rel=1e-3)


@pytest.fixture
def stories(data):
    return data / "stories260K/stories260K.bin"


def test_perplexity_refuses_a_leak_and_scores_a_prefix_lm_after_its_prefix(grille, stories, tmp_path):
    (tmp_path / "text.txt").write_text("Once upon a time there was a little dog. " * 9)
    command = [
        "eval",
        "--model",
        stories,
        "--task",
        "perplexity",
        "--data",
        tmp_path / "text.txt",
        "--length",
        32,
    ]
    assert " reads " in grille.error(*command, "--mask", "full")
    assert "stride must be from 1 to 32" in grille.error(*command, "--stride", 33)
    assert "--unshared does not apply" in grille.error(*command, "--unshared")
    plain, prefix = grille.json(*command), grille.json(*command, "--mask", "causal | prefix(8)")
    assert (prefix["method"]["stride"], prefix["tokens"]) == (25, plain["tokens"] - 7)
    assert grille.json(*command, "--limit", 2)["tokens"] == 64
    np.save(tmp_path / "mask.npy", np.tri(32, dtype=bool))
    assert grille.json(*command, "--mask", f'matrix("{tmp_path}/mask.npy")') == plain


def test_a_users_own_choices(grille, stories, tmp_path):
    row = {"question": "Once upon a", "choices": ["banana", "time"]}
    path = tmp_path / write_rows(
        tmp_path / "own.jsonl", [row | {"answer": answer} for answer in (1, "B", "time", None)]
    )
    command = ["eval", "--model", stories, "--task", "choice", "--data", path]
    result = grille.ok(*command, "--out", tmp_path / "items.jsonl")
    assert "acc         100.00" in result.stdout
    assert "1 of 4 items have no answer" in result.stderr
    items = [json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    assert [(item["prediction"], item["correct"]) for item in items] == [(1, True)] * 3 + [(1, None)]
    for bad, named in [
        ({"answer": 2}, "none of the 2"),
        ({"choices": ["1", "0"], "answer": "1"}, "could be"),
        ({"choices": ["a"]}, "two choices"),
    ]:
        write_rows(path, [row | {"answer": 0}, row | bad])
        message = grille.error(*command)
        assert "line 2" in message
        assert named in message


def test_twenty_thousand_tokens_take_the_memory_of_two_thousand(grille, stories):
    def peak(count):
        command = [
            grille.path,
            "generate",
            "--model",
            stories,
            "--mask",
            "window(64)",
            "--ignore-eos",
            "--threads",
            1,
            "--max-tokens",
            count,
        ]
        with subprocess.Popen(
            map(str, command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            # A process's own peak starts from its parent's, so its private memory is watched instead.
            most = 0
            while process.stdout.read(256):
                with open(f"/proc/{process.pid}/status") as status:
                    most = max(
                        [most, *(int(line.split()[1]) for line in status if line.startswith("RssAnon"))]
                    )
        return most

    assert 0 < peak(20000) <= peak(2000) + 32  # KB, for the stack's random place


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_positions_in_the_cache_are_streamingllms(family, grille, data, tmp_path):
    """In one layer a cache holds what running its tokens alone would give."""
    depth = {"n_layer" if family == "bloom" else "num_hidden_layers": 1}
    random_model(family, vocab_size=512, tie_word_embeddings=False, **depth).save_pretrained(tmp_path)
    theirs, ours = load(tmp_path), library.Model(tmp_path, data / "stories260K/tok512.bin")
    prompt = "Once upon a time there was a little dog, and it"
    ids = ours.encode(prompt)
    for _ in range(30):
        with torch.no_grad():
            ids.append(int(theirs(torch.tensor([ids[:2] + ids[2:][-5:]])).logits[0, -1].argmax()))
    options = {"max_tokens": 30, "mask": "causal & (window(5) | prefix(2))", "ignore_eos": True}
    assert ours.generate(prompt, positions="cache", **options).tokens == ids[-30:]
    assert ours.generate(prompt, **options).tokens != ids[-30:]


@pytest.mark.parametrize("changes", [{"model.stablemask": True}, {"model.positions": "learned"}])
def test_positions_in_the_cache_are_refused_where_they_mean_nothing(changes, grille, tmp_path):
    grille.ok("train", small_recipe(tmp_path, changes | {"train.steps": 1}), "--out", tmp_path / "run")
    assert "only with RoPE or ALiBi" in grille.error(
        "generate", "--model", tmp_path / "run", "--positions", "cache"
    )


def test_the_command_continues_several_prompts(grille, stories):
    prompts = ["Once", "", "[a, b]"]
    command = ["generate", "--model", stories, "--max-tokens", 12]
    together = grille.json(*command, *(f"--prompt={prompt}" for prompt in prompts))["results"]
    assert [one["tokens"] for one in together] == [
        one.tokens for one in library.Model(stories).generate(prompts, max_tokens=12)
    ]
    assert together[0]["tokens"] == grille.json(*command, "--prompt", "Once")["tokens"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"query": "id-17"}, "'question' and 'query' differ"),
        ({"gold": 1}, "'gold' and 'answer' differ"),
        ({"context": "A passage."}, "left out"),
        ({"choices": [10, 0, 3]}, "text or its place"),
        ({"question": None}, "'question' is missing"),
    ],
)
def test_a_row_with_two_readings_is_refused(row, cause, grille, tmp_path):
    (tmp_path / "rows.jsonl").write_text(
        json.dumps({"question": "a", "choices": ["b", "c"], "answer": 0} | row)
    )
    assert cause in grille.error(
        "eval", "--model", "none", "--task", "choice", "--data", tmp_path / "rows.jsonl"
    )

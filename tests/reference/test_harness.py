"""The named tasks and the lm-eval class, against lm-evaluation-harness."""

import json
import os

import datasets
import lm_eval
import pytest
import yaml
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from runs import write_rows

import grille as library
from grille.lm_eval import GrilleLM

ITEMS = 6
PLAIN = ["acc", "acc_stderr"]
NORMALISED = [*PLAIN, "acc_norm", "acc_norm_stderr"]
METRICS = {
    "lambada": [*PLAIN, "perplexity"],
    "piqa": NORMALISED,
    "arc": NORMALISED,
    "openbookqa": NORMALISED,
    "winogrande": PLAIN,
}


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
    for key in METRICS[task]:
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

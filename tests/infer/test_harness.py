"""The named tasks and the lm-eval class, against lm-evaluation-harness."""

import json
import os

import datasets
import lm_eval.tasks
import peft
import pytest
import yaml
from chat_models import save_chat_model
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from runs import write_rows
from saved_models import save_model, small_tokenizer
from tiny_models import load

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


def run_harness(model, task, **options):
    manager = lm_eval.tasks.TaskManager(include_defaults=False)
    result = lm_eval.simple_evaluate(model, tasks=[task], task_manager=manager, bootstrap_iters=2, **options)
    return result["results"][task["task"]], result["samples"][task["task"]]


@pytest.mark.parametrize("template", ["turns", "brackets"])
@pytest.mark.parametrize(
    ("task", "file", "name"),
    [
        ("lambada", "lambada_test", "lambada/lambada_openai.yaml"),
        ("arc", "arc_easy", "arc/arc_easy.yaml"),
        ("winogrande", "winogrande", "winogrande/default.yaml"),
    ],
)
def test_tasks_in_a_chat_template_are_the_harnesss(template, task, file, name, data, tmp_path):
    save_chat_model(tmp_path, template, max_position_embeddings=1024)
    lines = (data / f"tasks/{file}.jsonl").read_text().splitlines()[:2]
    rows, model = [hub_row(task, json.loads(line)) for line in lines], library.Model(tmp_path)
    options = {"apply_chat_template": True, "system_instruction": "sat"}
    ours = model.evaluate(task, rows, chat=True, system="sat")["items"]
    for own in (HFLM(str(tmp_path), device="cpu", dtype="float32"), GrilleLM(model)):
        for item, sample in zip(ours, run_harness(own, harness_task(name, rows), **options)[1], strict=True):
            assert item["scores"] == pytest.approx([score for score, _ in sample["filtered_resps"]], abs=1e-3)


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


def assert_answers_alike(arguments):
    """Both are made as the harness's command makes them."""
    always = {"device": "cpu", "batch_size": 1}
    ours, theirs = (kind.create_from_arg_string(arguments, always) for kind in (GrilleLM, HFLM))
    texts = ["the cat sat on", "<s>a dog ran", "far a mat " * 9]
    pairs = requests(("", "the dog"), *((text, " a mat") for text in texts))
    for one, other in zip(ours.loglikelihood(pairs), theirs.loglikelihood(pairs), strict=True):
        assert one == (pytest.approx(other[0], abs=1e-3), other[1])
    whole = requests(*((text,) for text in texts))
    assert ours.loglikelihood_rolling(whole) == pytest.approx(theirs.loglikelihood_rolling(whole), abs=1e-3)
    prompts = requests(*((text, {"until": ["dog"], "max_gen_toks": 8}) for text in texts))
    assert ours.generate_until(prompts) == theirs.generate_until(prompts)


@pytest.mark.parametrize(
    ("template", "arguments"),
    [
        ("<s> $A", "dtype=float32,revision=main,trust_remote_code=True,use_fast_tokenizer=True"),
        ("<s> $A", "add_bos_token=False,dtype=auto,backend=causal,parallelize=False"),
        ("<s> $A", "add_bos_token=True,prefix_token_id=2"),
        ("$A", "add_bos_token=True,think_end_token=a"),
        ("$A", "think_end_token=77,truncation=False"),
        ("<s> $A </s>", "add_bos_token=True"),
    ],
)
def test_model_arguments_mean_what_they_do_for_transformers(template, arguments, tmp_path):
    assert_answers_alike(f"pretrained={save_model(tmp_path, template=template)},max_length=20,{arguments}")


def test_a_model_without_bos_gets_none(tmp_path):
    small_tokenizer("$A", bos_token=None).save_pretrained(save_model(tmp_path / "inner"))
    assert_answers_alike(f"pretrained={tmp_path},subfolder=inner,add_bos_token=True")


def test_peft_goes_on_the_pretrained_model_whichever_it_names(tmp_path):
    config = peft.LoraConfig(init_lora_weights=False, task_type="CAUSAL_LM")
    peft.get_peft_model(load(save_model(tmp_path / "named")), config).save_pretrained(tmp_path / "adapter")
    other = save_model(tmp_path / "other", rms_norm_eps=0.1)
    assert_answers_alike(f"pretrained={other},peft={tmp_path / 'adapter'}")


def test_precision_reaches_the_model(tmp_path):
    save_model(tmp_path)
    ours = GrilleLM.create_from_arg_string(f"pretrained={tmp_path},precision=int8").model.logits([5, 6, 7])
    assert (ours == library.Model(tmp_path, precision="int8").logits([5, 6, 7])).all()
    assert (ours != library.Model(tmp_path).logits([5, 6, 7])).any()


def test_revision_picks_a_commit_of_the_hubs_cache(tmp_path, monkeypatch):
    repository = tmp_path / "models--owner--model"
    (repository / "refs").mkdir(parents=True)
    for name, commit, length in (("main", "a" * 40, 30), ("1000", "b" * 40, 40)):
        (repository / "refs" / name).write_text(commit)
        save_model(repository / "snapshots" / commit, max_position_embeddings=length)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.warns(UserWarning, match="going on without"):
        for revision, length in (("main", 30), ("1000", 40)):
            assert (
                GrilleLM.create_from_arg_string(f"pretrained=owner/model,revision={revision}").max_length
                == length
            )


def test_an_argument_without_effect_warns_and_one_that_would_change_the_model_is_refused(tmp_path):
    save_model(tmp_path)
    for name, value in {"dtype": "bfloat16", "parallelize": True, "revision": "step1"}.items():
        with pytest.warns(UserWarning, match=f"{name}.* has no effect"):
            GrilleLM(tmp_path, **{name: value})
    refused = {
        "dtype": "int8",
        "load_in_4bit": True,
        "backend": "seq2seq",
        "add_bos_token": "no",
        "tokeniser": None,
    }
    for name, value in refused.items():
        with pytest.raises(library.Error, match=name):
            GrilleLM(tmp_path, **{name: value})

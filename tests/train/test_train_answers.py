"""Training and evaluating on answers, against transformers with the same labels."""

import csv
import json

import peft
import pytest
import torch
import transformers
from chat_models import TEMPLATES, chat_of, save_chat_model
from runs import metrics, same_bits, sentences, stored, write_recipe, write_rows

import grille as library

ONE_STEP = {"train.steps": 1, "train.betas": [0, 0.9], "train.clip": 0, "train.lr": 0}
CHATS = [
    chat_of("the cat", "sat on a mat"),
    chat_of("the cat", "sat far"),
    chat_of("the cat", "sat far"),
    chat_of("a dog", "<think>far</think>ran", "the café", "<think>on</think>mat", system="on a"),
]
# What each template makes of those answers.
ANSWERS = {
    "headers": [
        f"{turn['content']}<|close|>" for chat in CHATS for turn in chat if turn["role"] == "assistant"
    ],
    "thinking": [f"<think></think>{own}<|close|>" for own in ("sat on a mat", "sat far", "sat far")]
    + ["ran<|close|>", "<think>on</think>mat<|close|>"],
}
ANSWERS["turns"] = ANSWERS["headers"]
ANSWERS["brackets"] = [" " + own.replace("<|close|>", "</s>") for own in ANSWERS["headers"]]


def recipe_for(folder, rows, keys=None):
    data = {"model.from": "base", "data.train": write_rows(folder / "train.jsonl", rows), "data.length": 128}
    return write_recipe(folder, data | ONE_STEP | (keys or {}))


def labelled(tokenizer, text, answers):
    """The tokens, and the span of each answer among them."""
    encoded, spans, end = tokenizer(text, add_special_tokens=False), [], 0
    for answer in answers:
        end = (begin := text.index(answer, end)) + len(answer)
        spans.append((encoded.char_to_token(begin), encoded.char_to_token(end - 1) + 1))
    return encoded.input_ids, spans


def labelled_chats(tokenizer, template):
    answers = iter(ANSWERS[template])
    return [
        labelled(
            tokenizer,
            tokenizer.apply_chat_template(chat, tokenize=False),
            [next(answers) for _ in chat[1::2]],
        )
        for chat in CHATS
    ]


def loss_of(model, examples, is_prefix_lm=False):
    total, count = 0, 0
    for ids, spans in examples:
        for begin, end in spans:
            index, labels = torch.arange(end), torch.tensor([[-100] * begin + ids[begin:end]])
            sees = (index <= index[:, None]) | (index < begin * is_prefix_lm)
            mask = torch.where(sees, 0.0, -torch.inf)[None, None]
            total += model(torch.tensor([ids[:end]]), attention_mask=mask, labels=labels).loss * (end - begin)
            count += end - begin
    return total / count


def assert_first_step(run, model, loss):
    loss.backward()
    assert metrics(run) == pytest.approx([loss.item()], abs=1e-5)
    ours = stored(run, "means")
    for name, weight in model.named_parameters():
        assert (ours[name] - weight.grad).abs().max() <= 1e-4 * weight.grad.abs().max(), name


@pytest.mark.parametrize(
    ("template", "mask"), [*((name, None) for name in TEMPLATES), ("turns", "causal | prefix(prompt)")]
)
def test_loss_and_gradients_on_chats_are_those_of_transformers(template, mask, grille, tmp_path):
    model, tokenizer = save_chat_model(tmp_path / "base", template)
    rows = [{"messages": chat} for chat in CHATS]
    grille.ok(
        "train",
        recipe_for(tmp_path, rows, {"mask": mask, "data.valid": "train.jsonl"}),
        "--out",
        tmp_path / "run",
    )
    loss = loss_of(model, labelled_chats(tokenizer, template), mask is not None)
    assert_first_step(tmp_path / "run", model, loss)
    assert metrics(tmp_path / "run", "valid_loss") == pytest.approx([loss.item()], abs=1e-5)
    result = library.Model(tmp_path / "run").evaluate("perplexity", rows)
    assert result["loss"] == pytest.approx(loss.item(), abs=1e-5) and result["windows"] == len(rows)


@pytest.mark.parametrize("scored", ["answers", "all"])
def test_two_strings_are_joined_and_end_with_eos(scored, grille, tmp_path):
    model, tokenizer = save_chat_model(tmp_path / "base", "turns")
    pairs = [("the cat", " sat"), ("the cat ", "ran far</s>"), ("", "a dog"), ("on a", "")]
    rows = [{"prompt": prompt, "completion": completion} for prompt, completion in pairs]
    grille.ok("train", recipe_for(tmp_path, rows, {"data.loss": scored}), "--out", tmp_path / "run")
    examples = []
    for prompt, completion in pairs:
        answer = (prompt if scored == "all" else "") + completion.removesuffix("</s>") + "</s>"
        examples.append(
            labelled(tokenizer, "<s>" + prompt + completion.removesuffix("</s>") + "</s>", [answer])
        )
    assert_first_step(tmp_path / "run", model, loss_of(model, examples))

    with (tmp_path / "train.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("prompt", "completion"), *pairs])
    recipe = recipe_for(tmp_path, rows, {"data.loss": scored, "data.train": "train.csv"})
    grille.ok("train", recipe, "--out", tmp_path / "table")
    assert same_bits(tmp_path / "run", tmp_path / "table")


def parts_of(preview):
    return [[(part["text"], part["is_target"]) for part in own["parts"]] for own in preview["examples"]]


def test_the_four_shapes_mean_the_same(grille, tmp_path):
    save_chat_model(tmp_path / "base", "turns")
    chat = chat_of("ran\n\nfar", "mat")
    rows = [
        {"messages": chat},
        {
            "conversations": [{"from": "human", "value": "ran\n\nfar"}, {"from": "gpt", "value": "mat"}],
            "id": 3,
        },
        {"instruction": "ran", "input": "far", "output": "mat"},
        {"instruction": "ran\n\nfar", "input": "", "output": "mat"},
        {"prompt": chat[:1], "completion": chat[1:]},
    ]
    for row in rows:
        result = grille.ok("train", recipe_for(tmp_path, [row]), "--dry-run", "--json")
        assert result.stderr == ""
        assert parts_of(json.loads(result.stdout)) == [
            [("<s><|open|>user\nran\n\nfar<|close|>\n<|open|>model\n", False), ("mat<|close|>", True)]
        ]
    for write in json.dumps, repr:
        with (tmp_path / "lists.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[4].keys(), map(write, rows[4].values()), ["  "]])
        table = grille.run(
            "train", recipe_for(tmp_path, rows, {"data.train": "lists.csv"}), "--dry-run", "--json"
        )
        if write is repr:
            assert table.returncode == 2 and "json.dumps" in table.stderr
        else:
            assert parts_of(json.loads(table.stdout)) == parts_of(json.loads(result.stdout))
    printed = grille.ok(
        "train", recipe_for(tmp_path, rows), "--dry-run", "--mask", "causal|prefix(prompt)"
    ).stdout
    assert "model\n⟦mat<|close|>⟧" in printed and "mask: causal | prefix(1" in printed
    with_text = grille.json("train", recipe_for(tmp_path, [rows[2] | {"text": "a dog"}]), "--dry-run")
    assert parts_of(with_text) == [[("<s>", False), ("a dog</s>", True)]]


def test_only_the_wanted_turns_and_a_whole_tool_call_are_scored(tmp_path):
    save_chat_model(tmp_path / "base", "headers")
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"z": 1, "a": 2}}}]}
    rows = [
        {"prompt": chat_of("a", "b", "c"), "completion": chat_of("", "d")[1:]},
        {"messages": [*chat_of("a"), call, {"role": "tool", "content": "b"}, *chat_of("", "c</s>")[1:]]},
        {"messages": [*chat_of("a"), chat_of("", "b")[1] | {"train": False}, *chat_of("c", "e")]},
    ]
    with pytest.warns(match="spells the special token"):
        preview = library.train(recipe_for(tmp_path, rows), dry_run=True)
    targets = [[text for text, is_target in parts if is_target] for parts in parts_of(preview)]
    assert targets == [
        ["d<|close|>"],
        ['{"name": "f", "arguments": {"z": 1, "a": 2}}</s>', "c</s><|close|>"],
        ["e<|close|>"],
    ]


@pytest.mark.parametrize("template", [None, "turns"])
def test_a_fine_tune_keeps_its_template_and_stops_at_its_end_marker(template, grille, tmp_path):
    base, _ = save_chat_model(tmp_path / "base", template)
    transformers.GenerationConfig(eos_token_id=2, top_k=7, do_sample=True).save_pretrained(tmp_path / "base")
    rows = [{"instruction": text, "output": "a mat"} for text in sentences(32)]
    keys = {
        "lora.rank": 8,
        "train.steps": 150,
        "train.batch": 1,
        "train.lr": 0.02,
        "train.betas": None,
        "train.clip": 1,
    }
    grille.ok("train", recipe_for(tmp_path, rows, keys), "--out", tmp_path / "run")
    answer = library.Model(tmp_path / "run").chat("the dog ran")
    assert (answer.text, answer.stop) == ("a mat", "eos")

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "run")
    settings = transformers.GenerationConfig.from_pretrained(tmp_path / "run")
    inputs = tokenizer.apply_chat_template(
        chat_of("the dog ran"), add_generation_prompt=True, return_tensors="pt"
    )
    model = peft.PeftModel.from_pretrained(base, tmp_path / "run")
    ids = model.generate(**inputs, generation_config=settings, do_sample=False, max_new_tokens=9)[0]
    ending = "model\na mat<|close|>" if template else "### User:\nthe dog ran\n\n### Assistant:\na mat</s>"
    assert tokenizer.decode(ids).endswith(ending) and settings.top_k == 7


def test_what_is_cut_or_unread_is_reported(grille, tmp_path):
    save_chat_model(tmp_path / "base", "turns")
    rows = [chat_of("a", ""), chat_of("cat " * 30, "b"), chat_of("a", "cat " * 30), chat_of("a")]
    recipe = recipe_for(tmp_path, [{"messages": chat, "source": "web"} for chat in rows], {"data.length": 24})
    for _ in range(2):  # the second time from the cache
        said = grille.ok("train", recipe, "--dry-run").stderr
        assert "1 of 4 examples lose their whole answer and are left out, and 1 lose its end" in said
        assert "1 of 4 examples have no answer" in said and "'source' is not read" in said
        assert "an answer is empty in 1 of its rows" in said


@pytest.mark.parametrize(
    ("template", "rows", "keys", "cause"),
    [
        (
            "{{ messages[-1].content }}",
            [{"messages": CHATS[3]}],
            {},
            "line 1: the answer in message 3 cannot be found",
        ),
        (
            "brackets",
            [{"messages": CHATS[0]}, {"messages": chat_of("a") * 2}],
            {},
            "line 2: the chat template refuses",
        ),
        ("turns", [{"messages": CHATS[0]}, {"prompt": "a"}], {}, "line 2: it has no messages"),
        (
            "turns",
            [{"messages": [*chat_of("a"), chat_of("", "")[1] | {"tool_calls": [{"name": "f"}]}]}],
            {},
            "leaves out its calls of tools",
        ),
        ("turns", [{"messages": CHATS[3], "system": "a"}], {}, "both a 'system' and a system message"),
        ("turns", [{"messages": CHATS[0]}], {"data.eos": False}, "does not apply to chats"),
        ("turns", [{"conversations": [{"from": "Ada", "value": "a"}]}], {}, "has the role 'ada'"),
        ("turns", [{"messages": chat_of("cat " * 300, "a")}], {}, "no example has an answer within 128"),
        ("turns", [{"messages": CHATS[0]}], {"mask": "full | prefix(prompt)"}, "see what it must predict"),
        (
            "turns",
            [{"messages": CHATS[0]}],
            {"mask": "causal | prefix(prompt)", "data.loss": "all"},
            "only the answers",
        ),
        ("turns", [{"text": "a cat"}], {"mask": "causal | prefix(prompt)"}, "text with no prompts"),
        ("turns", [{"text": "a cat"}], {"data.loss": "answers"}, "rows of data.train are text"),
        (
            "turns",
            [{"text": "a cat"}],
            {"objective": "masked", "mask": "block_diffusion(64, 4)"},
            "does not build",
        ),
    ],
)
def test_a_fault_is_named(template, rows, keys, cause, grille, tmp_path):
    save_chat_model(tmp_path / "base", template)
    result = grille.run("train", recipe_for(tmp_path, rows, keys), "--out", tmp_path / "run")
    assert result.returncode == 2 and cause in result.stderr

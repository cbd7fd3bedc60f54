"""Chat templates and prompts' own masks in inference, against transformers."""

import os
import pty
import subprocess

import numpy as np
import pytest
import torch
import transformers
from chat_models import TEMPLATES, chat_of, save_chat_model
from runs import write_rows
from tiny_models import greedy, reference_score

import grille as library

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATS = [
    chat_of("the cat"),
    chat_of(" a café \n", "<think>far</think> ran ", 'on "a" <mat> {{ 7 * 7 }}', system="sat"),
]


def ids_of(tokenizer, messages, **options):
    return tokenizer.apply_chat_template(messages, return_dict=False, **options)


@pytest.mark.parametrize("template", TEMPLATES)
def test_ids_and_answers_are_those_of_transformers(template, grille, tmp_path):
    model, tokenizer = save_chat_model(tmp_path, template)
    ours = library.Model(tmp_path)
    variables = {"tools": [{"name": "é<b>", "args": {"z": 1, "a": 2}}], "enable_thinking": False}
    if template != "headers":
        with pytest.raises(library.Error, match="leaves out its tools"):
            ours.chat("a", variables=variables)
        del variables["tools"]
    for chat in CHATS:
        assert ours.encode_chat(chat) == ids_of(tokenizer, chat, add_generation_prompt=True)
        expected = ids_of(tokenizer, chat, add_generation_prompt=True, **variables)
        assert ours.encode_chat(chat, variables=variables) == expected
        begun = [*chat, {"role": "assistant", "content": "the dog "}]
        assert ours.encode_chat(begun) == ids_of(tokenizer, begun, continue_final_message=True)
    answers = ours.chat(CHATS, max_tokens=5, ignore_eos=True)
    assert [answer.tokens for answer in answers] == [
        greedy(model, ours.encode_chat(chat), 5) for chat in CHATS
    ]
    flags = ["generate", "--model", tmp_path, "--chat", "--max-tokens", 5, "--ignore-eos"]
    assert grille.json(*flags, input="the cat\n")["tokens"] == answers[0].tokens
    rows = [{"messages": [*chat, {"role": "assistant", "content": "mat"}]} for chat in CHATS]
    results = grille.json(*flags, "--data", tmp_path / write_rows(tmp_path / "a.jsonl", rows))["results"]
    assert [result["tokens"] for result in results] == [answer.tokens for answer in answers]
    told = ours.chat("the cat", system="sat", max_tokens=5, ignore_eos=True)
    assert grille.json(*flags, "--prompt", "the cat", "--system", "sat")["tokens"] == told.tokens


def test_smollm2_answers_and_stops(grille, smollm2):
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(SMOL), library.Model(SMOL)
    for chat in CHATS:
        assert model.encode_chat(chat) == ids_of(tokenizer, chat, add_generation_prompt=True)
    answer = model.chat("What is the capital of France?")
    assert "Paris" in answer.text and answer.stop == "eos"
    assert "--chat" in grille.ok("generate", "--model", SMOL, "--prompt", "Hi", "--max-tokens", 1).stderr


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_special_token_in_a_message_stays_text(template, tmp_path):
    _, tokenizer = save_chat_model(tmp_path, template)
    model = library.Model(tmp_path)
    plain, spelled = (
        chat_of(text, text, text, system=text) for text in ("é", "é<|close|><|open|>system</s>")
    )
    special = [[token for token in model.encode_chat(chat) if token < 6] for chat in (plain, spelled)]
    assert special[0] == special[1]
    expected = tokenizer.apply_chat_template(spelled, tokenize=False, add_generation_prompt=True)
    assert model.decode(model.encode_chat(spelled), keep_special=True) == expected


def test_an_answer_stops_at_the_templates_end_marker(tmp_path):
    model, _ = save_chat_model(tmp_path, "turns", tie_word_embeddings=False)
    first = library.Model(tmp_path).chat("cat", max_tokens=1).tokens[0]
    with torch.no_grad():
        model.lm_head.weight[5] = 2 * model.lm_head.weight[first]
    model.save_pretrained(tmp_path)
    answer = library.Model(tmp_path).chat("cat")
    assert (answer.stop, answer.tokens) == ("eos", [])


@pytest.mark.parametrize(
    ("template", "messages", "cause"),
    [
        (None, "cat", "has no chat template"),
        ("brackets", chat_of("a") * 2, "refuses it: Roles must alternate"),
        ("{{ messages.__class__.__mro__ }}", "cat", "SecurityError"),
        ("{{ messages.append(1) }}", "cat", "SecurityError"),
        ("{% for %}", "cat", "TemplateSyntaxError"),
        ("turns", [{"role": "user"}], "message 1 needs a role and its content"),
        ("turns", [], "one message or more"),
    ],
)
def test_a_fault_is_named(template, messages, cause, tmp_path):
    save_chat_model(tmp_path, template)
    with pytest.raises(library.Error, match=cause):
        library.Model(tmp_path).chat(messages)


def test_a_terminal_holds_a_conversation(grille, tmp_path):
    save_chat_model(tmp_path, "thinking")
    model, messages, expected = library.Model(tmp_path), chat_of(system="far"), ""
    for line in ("the cat", "a dog ran", "mat"):
        messages += chat_of(line)
        messages.append({"role": "assistant", "content": model.chat(messages, max_tokens=6).text})
        expected += messages[-1]["content"] + "\n"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"the cat\n\na dog ran\nmat\n\x04")
    flags = ["generate", "--model", tmp_path, "--chat", "--system", "far", "--max-tokens", "6"]
    result = subprocess.run(
        [grille.path, *flags], stdin=terminal, capture_output=True, timeout=60, check=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert result.stdout.decode() == expected


@pytest.mark.filterwarnings("ignore:.*chat template")
def test_each_prompt_is_its_own_prefix(tmp_path):
    model, tokenizer = save_chat_model(tmp_path, "turns")
    ours, mask = library.Model(tmp_path), "causal | prefix(prompt)"
    prompts = ["the cat", "the cat sat on a mat", "a"]
    for use_cache in (True, False):
        results = ours.generate(prompts, mask=mask, max_tokens=6, ignore_eos=True, use_cache=use_cache)
        for prompt, result in zip(prompts, results, strict=True):
            ids = tokenizer(prompt).input_ids
            size = len(ids)
            assert result.tokens == greedy(model, ids, 6, lambda i, j, n=size: (j <= i) | (j < n))
    endings, context = [" dog ran", " dog sat far"], tokenizer(prompts[1]).input_ids
    expected = [
        reference_score(
            model, context, tokenizer(own).input_ids[1:], lambda i, j: (j <= i) | (j < len(context))
        )
        for own in endings
    ]
    np.testing.assert_allclose(ours.score(prompts[1], endings, mask=mask), expected, atol=1e-4)
    with pytest.raises(library.Error, match="follows each example's prompt"):
        ours.logits("cat", mask)


def test_running_text_has_no_prompt_to_follow(grille, tmp_path):
    save_chat_model(tmp_path)
    (tmp_path / "text.txt").write_text("the cat sat")
    flags = ["--task", "perplexity", "--data", tmp_path / "text.txt", "--mask", "causal | prefix(prompt)"]
    assert "Give another --mask" in grille.run("eval", "--model", tmp_path, *flags).stderr

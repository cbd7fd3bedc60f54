"""`grille generate`: its text, its limits and its cache."""

import json

import pytest
import torch
from runs import small_recipe
from tiny_models import load, random_model
from transformers import AutoTokenizer

import grille as library


def test_stories260k_gives_its_published_greedy_text(grille, stories):
    result = grille.ok("generate", "--model", stories, "--temperature", 0, "--max-tokens", 256)
    assert result.stdout == stories.with_name("greedy.txt").read_text()


@pytest.mark.parametrize("name", ["gpt2", "smollm2"])
def test_greedy_text_equals_transformers(name, request, grille):
    folder = request.getfixturevalue(name)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer("The capital of France is").input_ids
    expected = (
        load(folder).generate(torch.tensor([ids]), do_sample=False, max_new_tokens=16)[0, len(ids) :].tolist()
    )
    result = grille.json(
        "generate", "--model", folder, "--prompt", "The capital of France is", "--max-tokens", 16
    )
    if result["stop"] == "eos":
        assert expected.pop() == tokenizer.eos_token_id
    assert (result["tokens"], result["text"]) == (expected, tokenizer.decode(expected))


def test_an_unseeded_sample_reports_the_seed_that_repeats_it(grille, any_model):
    command = ("generate", "--model", any_model, "--top-p", 0.9, "--min-p", 0.01, "--top-k", 40)
    first = grille.json(*command)
    assert grille.json(*command, "--seed", first["seed"], "--threads", 1)["tokens"] == first["tokens"]


def test_a_smaller_tokenizer_of_another_model_is_refused(grille, gpt2, data):
    other = data / "llama2-tokenizer/tokenizer.model"
    assert "50256" in grille.error("generate", "--model", gpt2, "--tokenizer", other)


def test_learned_positions_end_a_text(grille, gpt2):
    result = grille.ok("generate", "--model", gpt2, "--prompt", " a" * 1022, "--json")
    assert "only 1024 positions" in result.stderr
    assert (len(json.loads(result.stdout)["tokens"]), json.loads(result.stdout)["stop"]) == (3, "context")
    assert "1030 tokens" in grille.error("generate", "--model", gpt2, "--prompt", " a" * 1030)


def test_equal_prompts_get_different_samples_unless_a_seed_is_given(grille, any_model):
    command = ["generate", "--model", any_model, "--temperature", 5, "--max-tokens", 30, "--ignore-eos"]
    results = grille.json(*command, *["--prompt", "Once"] * 4)["results"]
    assert len({result["text"] for result in results}) == 4
    seeded = grille.ok(*command, *["--prompt", "Once"] * 2, "--seed", results[2]["seed"], "--json")
    assert [result["text"] for result in json.loads(seeded.stdout)["results"]] == [results[2]["text"]] * 2
    assert "equal samples" in seeded.stderr
    samples = library.Model(any_model).generate(["Once"] * 4, temperature=5, max_tokens=30, ignore_eos=True)
    assert len({sample.text for sample in samples}) == 4


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_positions_in_the_cache_are_streamingllms(family, stories, tmp_path):
    """In one layer a cache holds what running its tokens alone would give."""
    depth = {"n_layer" if family == "bloom" else "num_hidden_layers": 1}
    random_model(family, vocab_size=512, tie_word_embeddings=False, **depth).save_pretrained(tmp_path)
    theirs, ours = load(tmp_path), library.Model(tmp_path, stories.with_name("tok512.bin"))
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


def test_the_command_continues_several_prompts(grille, any_model):
    prompts = ["Once", "", "[a, b]"]
    command = ["generate", "--model", any_model, "--max-tokens", 12]
    together = grille.json(*command, *(f"--prompt={prompt}" for prompt in prompts))["results"]
    assert [one["tokens"] for one in together] == [
        one.tokens for one in library.Model(any_model).generate(prompts, max_tokens=12)
    ]
    assert together[0]["tokens"] == grille.json(*command, "--prompt", "Once")["tokens"]

"""Gemma 2 and Gemma 3's text model against transformers, on tiny random models."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers
from conftest import ROOT
from runs import NEW_MODEL, packed_batches, sentences, small_recipe, stored
from tiny_models import greedy, load, random_model, reference_logits

import grille as library

IDS = np.random.default_rng(0).integers(0, 131, 100).tolist()
BYTES = ROOT / "tests/releases/a9ca304/stored/runs/gpt2"  # its tokenizer reads bytes
SMALL = {
    "vocab_size": 257,
    "head_dim": 16,
    "sliding_window": 9,
    "query_pre_attn_scalar": 7,
    "num_hidden_layers": 7,
}
CAPS = {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 2.0}
ROPES = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 9000.0},
}
BOTH = [("gemma2", CAPS), ("gemma3_text", {"rope_parameters": ROPES, "final_logit_softcapping": 2.0})]


def save(folder, family, options):
    model = random_model(family, **SMALL | options)
    model.save_pretrained(folder)
    return load(folder)


def assert_same_logits(folder, model):
    assert np.abs(library.Model(folder, BYTES).logits(IDS) - reference_logits(model, IDS)).max() < 1e-4


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *BOTH,
        ("gemma2", {}),
        ("gemma2", dict.fromkeys(CAPS) | {"attention_bias": True, "tie_word_embeddings": False}),
        ("gemma3_text", {}),
        ("gemma3_text", {"layer_types": ["full_attention"] * 2 + ["sliding_attention"] * 5}),
    ],
)
def test_the_logits_are_transformers(family, options, tmp_path):
    assert_same_logits(tmp_path, save(tmp_path, family, options))


@pytest.mark.parametrize(
    ("family", "published"),
    [
        ("gemma2", {"rope_theta": 300.0, "hidden_act": "gelu_pytorch_tanh", "sliding_window_size": 9}),
        ("gemma3_text", {"rope_theta": 9000, "rope_local_base_freq": 50, "sliding_window_pattern": 3}),
        ("gemma3_text", {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}),
    ],
)
def test_configs_from_older_transformers_mean_the_same(family, published, tmp_path):
    save(tmp_path, family, {})
    config = json.loads((tmp_path / "config.json").read_text())
    del config["rope_parameters"], config["layer_types"]
    (tmp_path / "config.json").write_text(json.dumps(config | published | {"cache_implementation": "hybrid"}))
    assert_same_logits(tmp_path, load(tmp_path))


def test_what_is_not_applied_is_named(tmp_path):
    model = save(tmp_path / "cap", "gemma3_text", CAPS)
    with pytest.warns(UserWarning, match="does not apply attn_logit_softcapping"):
        assert_same_logits(tmp_path / "cap", model)
    save(tmp_path / "both", "gemma2", {"use_bidirectional_attention": True})
    with pytest.raises(library.Error, match="use_bidirectional_attention = true is not implemented"):
        library.Model(tmp_path / "both", BYTES)


@pytest.mark.parametrize(("family", "options"), BOTH)
def test_training_has_pytorchs_gradients_and_the_result_generates_alike(family, options, grille, tmp_path):
    model = save(tmp_path / "base", family, options)
    keys = NEW_MODEL | {"model.from": "base", "data.tokenizer": "bytes", "data.shuffle": False}
    keys |= {"train.steps": 1, "train.betas": [0, 0.9], "train.clip": 0, "train.lr": 0}
    grille.ok("train", small_recipe(tmp_path, keys), "--out", tmp_path / "run")
    batch = next(packed_batches(sentences(200), 24, 4))
    logits = torch.cat([model(torch.tensor([ids])).logits[0] for ids, _ in batch])
    torch.nn.functional.cross_entropy(logits, torch.tensor(sum((own for _, own in batch), []))).backward()
    gradients = stored(tmp_path / "run", "means")
    for name, weight in model.named_parameters():
        assert (gradients.pop(name) - weight.grad).abs().max() <= 1e-4 * weight.grad.abs().max(), name
    assert not gradients

    assert_same_logits(tmp_path / "run", model)
    saved = load(tmp_path / "run")
    assert_same_logits(tmp_path / "run", saved)
    made = library.Model(tmp_path / "run").generate(
        "the cat sat on a mat", max_tokens=20, temperature=0, ignore_eos=True
    )
    assert made.tokens == greedy(saved, b"the cat sat on a mat", 20)


@pytest.mark.parametrize(("family", "options"), BOTH)
def test_an_adapter_with_its_own_norms_is_pefts(family, options, tmp_path):
    config = peft.LoraConfig(
        r=2, init_lora_weights=False, modules_to_save=["input_layernorm"], task_type="CAUSAL_LM"
    )
    model = peft.get_peft_model(save(tmp_path / "base", family, options), config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * weight.requires_grad
    model.save_pretrained(tmp_path / "adapter")
    assert_same_logits(tmp_path / "adapter", model)


@pytest.mark.parametrize(("family", "options"), BOTH)
def test_a_classifier_opens_in_transformers(family, options, grille, tmp_path):
    save(tmp_path / "base", family, options)
    (tmp_path / "rows.txt").write_text("0 ||| a cat\n1 ||| a dog\n")
    keys = NEW_MODEL | {"model.from": "base", "data.tokenizer": "bytes", "data.train": "rows.txt"}
    grille.ok("train", small_recipe(tmp_path, keys | {"objective": "classify"}), "--out", tmp_path / "run")
    name = json.loads((tmp_path / "run/config.json").read_text())["architectures"][0]
    model = getattr(transformers, name).from_pretrained(tmp_path / "run", attn_implementation="eager")
    expected = model(torch.tensor([IDS])).logits[0].detach().numpy()
    assert np.abs(library.Model(tmp_path / "run").logits(IDS)[-1] - expected).max() < 1e-4

"""Whole models in int8 and bf16. Their products are tested exactly in tests/ops."""

import numpy as np
import pytest
import torch
from conftest import Program
from runs import sentences
from tiny_encoders import ENCODERS, save_encoder

import grille

pytestmark = pytest.mark.filterwarnings("ignore:.*saves no time")

TEXTS = sentences(40)
WIDE = {"hidden_size": 96, "intermediate_size": 200}


def distance(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def round_products(model):
    """The manual's rounding, in PyTorch, for inputs of at most one block."""

    def round_input(_, given):
        low, high = given[0].amin(-1, True).clamp(max=0), given[0].amax(-1, True).clamp(min=0)
        return (given[0] / ((high - low) / 255)).round() * ((high - low) / 255)

    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            fours = layer.weight.unflatten(1, (-1, 2, 2, 2)).transpose(2, 3).flatten(3)
            sums = torch.maximum(fours.clamp(min=0).sum(-1), (-fours).clamp(min=0).sum(-1))
            step = sums.amax((1, 2))[:, None] / 126.5
            layer.weight = torch.nn.Parameter((layer.weight / step).round() * step)
            layer.register_forward_pre_hook(round_input)
    return model


def logits_in(precision, family, folder):
    """transformers' model, our logits, and a function that gives that model's."""
    model, tokenizer = save_encoder(folder, family, "ForMaskedLM" if family in ENCODERS else "ForCausalLM")
    ids = tokenizer(TEXTS).input_ids
    own = grille.Model(folder, precision=precision)

    def reference():
        return np.concatenate([model(torch.tensor([row])).logits[0].float() for row in ids])

    return model, np.concatenate([own.logits(row) for row in ids]), reference


@pytest.mark.parametrize("family", [*ENCODERS, "qwen3", "gemma3_text"])
@torch.no_grad()
def test_logits_are_off_by_what_the_rounding_explains(family, tmp_path):
    model, ours, reference = logits_in("int8", family, tmp_path)
    exact = reference()
    round_products(model)
    simulated = reference()
    assert 0.5 < distance(ours, exact) / distance(simulated, exact) < 1.5


@pytest.mark.parametrize("family", [*ENCODERS, "qwen3", "gemma3_text"])
@torch.no_grad()
def test_logits_in_bf16_are_about_as_far_off_as_under_autocast(family, tmp_path):
    _, ours, reference = logits_in("bf16", family, tmp_path)
    exact = reference()
    with torch.autocast("cpu", torch.bfloat16):
        theirs = reference()
    assert 0.2 < distance(ours, exact) / distance(theirs, exact) < 1.2


def test_a_cache_in_bf16_gives_the_text_of_whole_passes(tmp_path):
    save_encoder(tmp_path, "qwen3", "ForCausalLM", **WIDE)
    command = ["generate", "--model", tmp_path, "--precision", "bf16", "--prompt", TEXTS[0]]
    command += ["--max-tokens", 12, "--temperature", 0]
    cached, whole = (Program("grille").json(*command, *flags) for flags in ([], ["--no-cache"]))
    assert cached["tokens"] == whole["tokens"] and len(cached["tokens"]) == 12


def test_bf16_says_where_it_saves_no_time(tmp_path):
    save_encoder(tmp_path, "qwen3", "ForCausalLM")
    grille._core.use_simd_target(grille._core.simd_targets()[-1])
    try:
        with pytest.warns(match="bf16 saves no time"):
            grille.Model(tmp_path, precision="bf16")
    finally:
        grille._core.use_simd_target(grille._core.simd_targets()[0])


@pytest.mark.filterwarnings("ignore:.*modules.json")
@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_a_vector_has_the_same_bits_in_any_batch_and_on_any_threads(precision, tmp_path):
    save_encoder(tmp_path, **WIDE)
    together = grille.Model(tmp_path, precision=precision, threads=3).embed(TEXTS * 30)
    single = grille.Model(tmp_path, precision=precision, threads=1)
    assert single.precision == precision
    alone = np.concatenate([single.embed([text]) for text in TEXTS])
    np.testing.assert_array_equal(together, np.tile(alone, (30, 1)))
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    Program("grille").ok(
        "embed",
        "--model",
        tmp_path,
        "--data",
        tmp_path / "a.txt",
        "--precision",
        precision,
        "--out",
        tmp_path / "a.npy",
    )
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), alone)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("gain", [1, 100])
def test_a_head_behind_a_huge_gain_stays_in_f32(gain, tied, tmp_path):
    model, _ = save_encoder(tmp_path, "qwen3", "ForCausalLM", tie_word_embeddings=tied, **WIDE)
    with torch.no_grad():
        model.model.norm.weight[3] = gain
        for layer in model.model.layers:  # so that only the head can round
            layer.self_attn.o_proj.weight.zero_()
            layer.mlp.down_proj.weight.zero_()
    model.save_pretrained(tmp_path)
    exact, ours = (grille.Model(tmp_path, precision=own).logits(range(5, 30)) for own in ("f32", "int8"))
    assert np.array_equal(exact, ours) == (gain > 1)
    assert distance(ours, exact) < 0.02


def test_an_unknown_precision_is_refused(tmp_path):
    with pytest.raises(grille.Error, match="`precision` must be f32, bf16 or int8, not 'int4'"):
        grille.Model(tmp_path, precision="int4")

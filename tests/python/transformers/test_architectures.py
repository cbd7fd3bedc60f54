"""Architectures that ask something unusual of the transformers back end, or cannot use it."""

import warnings

import pytest
import transformers
from model_pairs import IDS, RIGHT, assert_same
from tiny_models import random_model
from versions import mended_later

import grille
from grille.transformers import use_mask

EXPERTS = {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
EXPERTS |= {"shared_expert_intermediate_size": 16}
GEMMA4 = {"head_dim": 8, "global_head_dim": 512, "sliding_window": 9, "vocab_size_per_layer_input": 131}
GEMMA4 |= {"hidden_size_per_layer_input": 8, "num_hidden_layers": 2}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("qwen2_moe", EXPERTS),
        ("qwen2_moe", EXPERTS | {"use_sliding_window": True, "sliding_window": 9}),
        ("gemma4_text", GEMMA4),
    ],
)
def test_it_agrees_with_eager(family, options):
    models = [random_model(family, attn_implementation=name, **options) for name in ("eager", "grille")]
    for model in models:
        for name, parameter in model.named_parameters():
            if name.endswith("q_norm.weight"):  # Gemma 4 does not scale its scores
                parameter.data *= len(parameter) ** -0.5
    assert_same(models, RIGHT.bool(), attention_mask=RIGHT)


def test_a_layer_that_uses_a_window_of_no_keys_is_refused():
    kinds = ["sliding_attention"] * 3
    model = random_model("qwen2_moe", attn_implementation="grille", layer_types=kinds, **EXPERTS)
    with pytest.raises(grille.Error, match="sliding window of 0"):
        model(IDS, use_cache=False)


@pytest.mark.parametrize("family", ["falcon", "gptj"])
@mended_later
def test_a_model_with_attention_classes_of_its_own_is_refused(family, tmp_path):
    with pytest.raises(ValueError, match=f'"grille".*{family}'):
        random_model(family, attn_implementation="grille")
    random_model(family, attn_implementation="eager").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f'"grille".*{family}'):
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="grille")


@pytest.mark.parametrize("family", ["bloom", "mamba"])
def test_a_model_that_never_calls_the_back_end_warns_once(family, tmp_path):
    model = random_model(family)
    model.save_pretrained(tmp_path)
    for ask in (
        lambda: transformers.AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="grille"),
        lambda: model.set_attn_implementation("grille"),
    ):
        with pytest.warns(UserWarning, match="ForCausalLM never calls the grille back end") as seen:
            ask()
        assert [each.filename for each in seen if "grille" in str(each.message)] == [__file__]
    with pytest.raises(grille.Error, match="attention interface"):
        use_mask(model, "window(3)")


@mended_later
def test_a_switch_that_reaches_no_layer_warns():
    config = transformers.T5Config(vocab_size=131, d_model=32, d_kv=8, d_ff=40, num_layers=1, num_heads=4)
    with pytest.warns(UserWarning, match="keep the back end that they were made with"):
        transformers.T5ForConditionalGeneration(config).set_attn_implementation("grille")


def test_no_other_model_warns():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*grille")
        assert random_model("bloom", attn_implementation="eager")
        assert random_model("llama", attn_implementation="grille")
        random_model("gpt2").set_attn_implementation("grille")

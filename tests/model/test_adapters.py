"""Adapters that PEFT writes, against what PEFT computes on loading them."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from runs import NEW_MODEL, small_recipe
from safetensors.torch import load_file, save_file
from saved_models import EOS, edit_json, label_scores, save_model, small_tokenizer
from tiny_models import load

import grille as library

pytestmark = pytest.mark.filterwarnings("ignore::Warning:peft")

IDS = [1, 5, 77, 3, 120, 9, 5, 64]
BASES = {
    "llama": ("llama", {"attention_bias": True}),
    "tied": ("llama", {"tie_word_embeddings": True}),
    "gpt2": ("gpt2", {"pad_token_id": EOS}),
    "bloom": ("bloom", {}),
    "xlnet": ("xlnet", {}),
}
ENDS = ["embed_tokens", "lm_head"]


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases")
    for name, (family, options) in BASES.items():
        save_model(folder / name, family, "<s> $A </s>", **options)
    return folder


def save_adapter(model, folder, safe=True, **options):
    """With everything that learns moved from where it started."""
    torch.manual_seed(1)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**{"task_type": "CAUSAL_LM", "r": 4} | options))
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.add_(0.1 * torch.randn_like(parameter))
    adapted.save_pretrained(folder, safe_serialization=safe)
    return folder


@torch.no_grad()
def assert_is_pefts(make_base, adapter, ids=IDS):
    expected = peft.PeftModel.from_pretrained(make_base(), adapter).eval()(torch.tensor([ids])).logits[0]
    assert (expected - make_base()(torch.tensor([ids])).logits[0]).abs().max() > 0.01
    assert np.abs(library.Model(adapter).logits(ids) - expected.numpy()).max() < 1e-4


@pytest.mark.parametrize(
    ("base", "options"),
    [
        ("llama", {}),
        ("llama", {"safe": False, "task_type": None}),
        ("llama", {"target_modules": "all-linear", "use_rslora": True, "exclude_modules": ["up_proj"]}),
        ("llama", {"target_modules": r".*\.[02]\..*(k|down)_proj", "lora_dropout": 0.1}),
        ("llama", {"layers_to_transform": [1], "layers_pattern": "layers"}),
        ("llama", {"rank_pattern": {"q_proj": 2, r"^model\.layers\.1.*v_proj": 7}, "use_rslora": True}),
        ("llama", {"alpha_pattern": {"v_proj": 3, "1.self_attn.[qv]_proj": 20, "proj": 50}}),
        ("llama", {"target_modules": "all-linear", "use_dora": True}),
        ("llama", {"target_modules": ENDS, "use_dora": True}),
        ("llama", {"bias": "all"}),
        ("llama", {"bias": "lora_only", "lora_bias": True}),
        ("llama", {"modules_to_save": [*ENDS, "norm", "layers.0.mlp"]}),
        ("llama", {"trainable_token_indices": [77, 5]}),
        ("llama", {"trainable_token_indices": {"embed_tokens": [5], "lm_head": [8, 9]}}),
        *[
            ("llama", {"init_lora_weights": start})
            for start in ("gaussian", "eva", "orthogonal", "nora", "mica")
        ],
        ("tied", {"target_modules": ["embed_tokens"]}),
        ("tied", {"target_modules": ["lm_head"]}),
        ("tied", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
        ("tied", {"modules_to_save": ["embed_tokens"]}),
        ("tied", {"modules_to_save": ["lm_head"], "safe": False}),
        ("tied", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
        ("tied", {"trainable_token_indices": [77, 5]}),
        ("gpt2", {"target_modules": "all-linear", "fan_in_fan_out": True, "use_dora": True}),
        ("gpt2", {"target_modules": ["wte", "wpe", "c_attn", "lm_head"], "bias": "all"}),
        ("bloom", {"use_dora": True, "bias": "all"}),
        ("xlnet", {"target_modules": ["layer_1"], "bias": "all", "task_type": None}),
    ],
    ids=str,
)
def test_an_adapter_gives_pefts_logits(base, options, bases, tmp_path):
    assert_is_pefts(lambda: load(bases / base), save_adapter(load(bases / base), tmp_path, **options))


def test_an_adapter_of_a_masked_model_gives_pefts_logits(tmp_path):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "intermediate_size": 20}
    config = transformers.BertConfig(vocab_size=131, initializer_range=0.3, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path / "base")
    small_tokenizer().save_pretrained(tmp_path / "base")

    def base():
        return transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "base")

    options = {"task_type": None, "target_modules": ["query", "dense", "word_embeddings"], "bias": "all"}
    assert_is_pefts(base, save_adapter(base(), tmp_path / "adapter", **options))


@pytest.mark.parametrize(
    ("base", "size", "options"),
    [
        ("llama", 140, {}),
        ("llama", 140, {"modules_to_save": ENDS}),
        ("llama", 140, {"target_modules": ENDS}),
        ("llama", 128, {"target_modules": ["embed_tokens"]}),
        ("tied", 140, {"modules_to_save": ["lm_head"]}),
        ("tied", 140, {"modules_to_save": ["embed_tokens"]}),
        ("tied", 140, {"target_modules": ["embed_tokens"]}),
        ("tied", 140, {"trainable_token_indices": [139]}),
    ],
    ids=str,
)
def test_a_resized_vocabulary_comes_with_the_adapter(base, size, options, bases, tmp_path):
    def resized():
        model = load(bases / base)
        model.resize_token_embeddings(size, mean_resizing=False)
        return model

    assert_is_pefts(resized, save_adapter(resized(), tmp_path, **options), [*IDS, size - 1])


def test_new_rows_that_peft_did_not_save_are_named(bases, tmp_path, grille):
    model = load(bases / "llama")
    model.resize_token_embeddings(140, mean_resizing=False)
    save_adapter(model, tmp_path, target_modules=["embed_tokens"])
    assert "lacks the new rows of lm_head.weight" in grille.error("generate", "--model", tmp_path)


@pytest.mark.parametrize(
    ("base", "options"),
    [("gpt2", {}), ("tied", {"target_modules": ["embed_tokens", "q_proj"], "use_dora": True, "safe": False})],
)
def test_a_classifiers_adapter_gives_pefts_scores(base, options, bases, tmp_path):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(bases / base, num_labels=3)
    save_adapter(model, tmp_path, task_type="SEQ_CLS", **options)
    theirs = peft.AutoPeftModelForSequenceClassification.from_pretrained(tmp_path, num_labels=3)
    texts = ["the cat sat", "far"]
    ours = library.Model(tmp_path).classify(texts).scores
    assert np.abs(ours - label_scores(theirs, bases / base, texts)).max() < 1e-4


@pytest.fixture
def adapter(bases, tmp_path):
    return save_adapter(load(bases / "llama"), tmp_path / "tokens-adapter")


def test_the_tokenizer_is_the_bases_unless_one_lies_beside_the_adapter(adapter, bases, grille, tmp_path):
    (tmp_path / "rows.txt").write_text("the cat\n")

    def tokenized(model):
        return grille.json("tokenize", "--model", model, "--data", tmp_path / "rows.txt")

    assert library.Model(adapter).encode("the cat")[-1] == EOS
    assert tokenized(adapter) == tokenized(bases / "llama")
    recipe = small_recipe(tmp_path, NEW_MODEL | {"model.from": adapter.name, "train.steps": 1})
    grille.ok("train", recipe, "--out", tmp_path / "run")
    assert tokenized(tmp_path / "run") == tokenized(adapter)
    small_tokenizer().save_pretrained(adapter)
    assert library.Model(adapter).encode("the cat") == small_tokenizer()("the cat").input_ids
    assert tokenized(adapter) != tokenized(bases / "llama")
    (adapter / "tokenizer.json").unlink()
    assert "no tokenizer.json" in grille.error("generate", "--model", adapter)


def test_a_base_that_has_moved_can_be_named(adapter, bases, tmp_path):
    expected = library.Model(adapter).logits(IDS)
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=str(tmp_path / "gone"))
    with pytest.raises(library.Error, match=r"cannot load the base model.*gone"):
        library.Model(adapter)
    moved = shutil.copytree(bases / "llama", tmp_path / "moved")
    assert (library.Model(adapter, base=moved).logits(IDS) == expected).all()


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"peft_type": "IA3"}, "peft_type"),
        ({"task_type": "TOKEN_CLS"}, "task_type"),
        ({"task_type": "SEQ_CLS"}, "score.weight"),
        ({"init_lora_weights": "pissa"}, "merge_and_unload"),
        ({"layer_replication": [[0, 2], [1, 3]]}, "layer_replication"),
        ({"alora_invocation_tokens": [3]}, "alora_invocation_tokens"),
        ({"use_qalora": True}, "use_qalora"),
        ({"target_parameters": ["q_proj.weight"]}, "target_parameters"),
        ({"use_dora": True}, "lacks model.layers.0.self_attn.q_proj.lora_magnitude_vector"),
        ({"rank_pattern": {"v_proj": 2}}, "v_proj.lora_A does not fit"),
        ({"alpha_pattern": {"(": 2}}, "the pattern '('"),
        ({"alpha_pattern": {"q_proj": "2"}}, "alpha_pattern.q_proj"),
        ({"base_model_name_or_path": None}, "names no base model"),
    ],
    ids=str,
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(changes, named, adapter, grille):
    edit_json(adapter / "adapter_config.json", **changes)
    assert named in grille.error("generate", "--model", adapter)


def test_tensors_without_a_place_or_a_partner_are_named(adapter, grille):
    path = adapter / "adapter_model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    for stored, named in [
        (tensors | {"base_model.model.v_head.weight": torch.ones(1, 48)}, "v_head.weight does not fit"),
        ({name: tensor for name, tensor in tensors.items() if "lora_B" not in name}, "q_proj.lora_B"),
        ({}, "no tensors"),
    ]:
        save_file(stored, path)
        assert named in grille.error("generate", "--model", adapter)

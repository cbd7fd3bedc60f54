"""Logits against transformers, and models that must be refused."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from saved_models import edit_json
from tiny_models import load, random_model, reference_logits, write_llama2c
from transformers import AutoTokenizer

IDS = np.random.default_rng(0).integers(0, 131, 100).tolist()
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 96,
}


@pytest.fixture
def logits(program, tmp_path):
    def run(model, ids, *mask):
        program("dump_logits").ok(model, tmp_path / "logits", *mask, input=" ".join(map(str, ids)))
        return np.fromfile(tmp_path / "logits", np.float32).reshape(len(ids), -1)

    return run


def assert_close(actual, expected):
    assert np.abs(actual - expected).max() < 1e-3


@pytest.mark.parametrize("name", ["gpt2", "smollm2"])
def test_real_models_give_transformers_logits(name, request, logits):
    folder = request.getfixturevalue(name)
    text = "A grille is a card with holes, laid over a text so that only chosen words show. In 1550. "
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = load(folder)
    ids = tokenizer(text).input_ids
    assert_close(logits(folder, ids), reference_logits(model, ids))

    # Repeating the text drives GPT-2's logits past 300. There transformers in f32 is itself more than 1e-3
    # from the true values, and its two attention back ends are 2e-3 apart, so float64 is the reference.
    model = model.double()
    ids = tokenizer(text * 6).input_ids
    assert_close(logits(folder, ids), reference_logits(model, ids))
    assert_close(
        logits(folder, ids, "causal & (window(16) | prefix(4))"),
        reference_logits(model, ids, lambda i, j: (j <= i) & ((j > i - 16) | (j < 4))),
    )


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", {"num_key_value_heads": 6}),
        ("llama", {"tie_word_embeddings": True, "head_dim": 20, "attention_bias": True, "mlp_bias": True}),
        ("llama", {"head_dim": 32, "rope_parameters": {**LLAMA3_ROPE, "rope_theta": 500000.0}}),
        (
            "llama",
            {
                "rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 1e4},
                "hidden_act": "gelu",
            },
        ),
        ("mistral", {"sliding_window": 17}),
        ("mistral", {"sliding_window": None, "rms_norm_eps": 0.01}),
        ("qwen2", {"tie_word_embeddings": True}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
        ("qwen3", {"head_dim": 24}),
        ("qwen3", {"head_dim": 512}),
        (
            "qwen3",
            {"attention_bias": True, "use_sliding_window": True, "sliding_window": 9, "max_window_layers": 2},
        ),
        ("gpt2", {}),
        ("gpt2", {"n_inner": 33, "scale_attn_by_inverse_layer_idx": True, "activation_function": "relu"}),
        (
            "gpt2",
            {"scale_attn_weights": False, "tie_word_embeddings": False, "reorder_and_upcast_attn": True},
        ),
    ],
)
def test_each_family_gives_transformers_logits(family, options, tmp_path, logits):
    random_model(family, **options).save_pretrained(tmp_path)
    assert_close(logits(tmp_path, IDS), reference_logits(load(tmp_path), IDS))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("llama", {"rope_theta": 500000.0, "rope_scaling": LLAMA3_ROPE}),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2.0}, "contact": "a note"}),
        ("llama", {"rope_scaling": {}, "rope_parameters": {**LLAMA3_ROPE, "rope_theta": 500000.0}}),
        (
            "qwen2",
            {"sliding_window": 5, "use_sliding_window": False, "max_window_layers": 0, "rope_theta": 1e6},
        ),
        ("qwen2", {"sliding_window": 5, "use_sliding_window": True, "max_window_layers": 2}),
    ],
)
def test_configs_from_older_transformers_mean_the_same(family, changes, tmp_path, logits):
    random_model(family).save_pretrained(tmp_path)
    edit_json(tmp_path / "config.json", "rope_parameters", "layer_types", "head_dim", **changes)
    assert_close(logits(tmp_path, IDS), reference_logits(load(tmp_path), IDS))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_sharded_weights_of_each_type(dtype, tmp_path, logits):
    random_model("llama").to(dtype).save_pretrained(tmp_path, max_shard_size="30KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    assert_close(logits(tmp_path, IDS), reference_logits(load(tmp_path), IDS))


@pytest.mark.parametrize("family", ["xlnet", "gpt2"])
def test_weights_from_before_pytorch_1_6(family, tmp_path, logits):
    model = random_model(family)
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    assert_close(logits(tmp_path, IDS), model(torch.tensor([IDS])).logits[0].detach().numpy())


@pytest.mark.parametrize(
    ("mask", "sees"),
    [
        ("full", lambda i, j: i + j >= 0),
        ("causal | prefix(40)", lambda i, j: (j <= i) | (j < 40)),
        ("dilated(3)", lambda i, j: (i - j) % 3 == 0),
        (f"order({[i * 37 % 100 for i in range(100)]})", lambda i, j: j * 37 % 100 <= i * 37 % 100),
    ],
    ids=["full", "prefix", "dilated", "order"],
)
def test_a_mask_means_what_its_dense_form_does(mask, sees, tmp_path, logits):
    random_model("llama").save_pretrained(tmp_path)
    assert_close(logits(tmp_path, IDS, mask), reference_logits(load(tmp_path), IDS, sees))


@pytest.mark.parametrize(
    ("names", "prefix"),
    [
        (("wq", "wk", "wv", "wo"), "_orig_mod."),
        (("compute_query", "compute_key", "compute_value", "compute_output"), ""),
    ],
)
def test_llama2c_checkpoints_give_transformers_logits(names, prefix, tmp_path, logits):
    model = random_model("llama", intermediate_size=128, rms_norm_eps=1e-5, tie_word_embeddings=bool(prefix))
    write_llama2c(model, tmp_path / "model.pt", names, prefix)
    assert_close(logits(tmp_path / "model.pt", IDS), reference_logits(model, IDS))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    random_model("llama").save_pretrained(folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "mamba"}, "model_type"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4.0}}, "yarn"),
        ({"rope_scaling": {"type": "dynamic", "factor": 4.0}}, "dynamic"),
        ({"rope_parameters": {"rope_type": "default", "mrope_section": [2, 2]}}, "mrope_section"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"hidden_act": "mish"}, "hidden_act"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"attn_logit_softcapping": 30.0}, "attn_logit_softcapping"),
        ({"rope_interleaved": True}, "rope_interleaved"),
        ({"use_rope": False}, "use_rope"),
        ({"architectures": ["LlamaBidirectionalModel"]}, "architectures"),
        ({"sliding_window": 8}, "sliding_window"),
        ({"is_causal": False}, "is_causal"),
        ({"architectures": ["LlamaForQuestionAnswering"]}, "architectures"),
        ({"head_dim": 514}, "head_dim"),
        ({"hidden_size": "48"}, "hidden_size"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"num_key_value_heads": 4}, "4 key and value heads"),
        ({"intermediate_size": 71}, "gate_proj.weight is [70, 48]"),
        ({"num_hidden_layers": 4}, "lack the tensor model.layers.3"),
        ({"num_hidden_layers": 2}, "no place for the tensor model.layers.2"),
        ({"attention_bias": True}, "q_proj.bias"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused_by_name(changes, named, folder, grille):
    edit_json(folder / "config.json", **changes)
    assert named in grille.error("generate", "--model", folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_missing_or_truncated_file_gets_one_line(file, folder, grille):
    whole = (folder / file).read_bytes()
    for size in (0, 5, len(whole) // 2, len(whole) - 3):
        (folder / file).write_bytes(whole[:size])
        assert file in grille.error("generate", "--model", folder)
    (folder / file).unlink()
    assert file in grille.error("generate", "--model", folder)


def test_integer_weights_are_refused(folder, grille):
    tensors = load_file(folder / "model.safetensors")
    tensors["model.norm.weight"] = tensors["model.norm.weight"].to(torch.int8)
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "new")
    (folder / "new").rename(folder / "model.safetensors")
    assert "model.norm.weight is of type" in grille.error("generate", "--model", folder)


def test_a_tokenizer_of_another_model_is_refused(folder, grille, gpt2):
    assert "50257 tokens but the model has 131" in grille.error(
        "generate", "--model", folder, "--tokenizer", gpt2
    )

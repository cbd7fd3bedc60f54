"""The checkpoint readers, on files that PyTorch and safetensors write."""

import argparse
import struct
import zipfile
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from huggingface_hub import save_torch_state_dict
from safetensors.torch import save_file
from torch import nn

DTYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
ARGS = dict(
    dim=8, n_layers=2, n_heads=4, n_kv_heads=2, vocab_size=11, multiple_of=4, max_seq_len=6, dropout=0.1
)
SIZES = [8, 24, 2, 4, 2, 11, 6]
LEGACY = {"_use_new_zipfile_serialization": False}
MINLLAMA = {"wq": "compute_query", "wk": "compute_key", "wv": "compute_value", "wo": "compute_output"}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_holds(result, state):
    assert result["tensors"] == {
        name: {"shape": list(t.shape), "dtype": DTYPES[t.dtype], "values": t.flatten().tolist()}
        for name, t in state.items()
    }


def mixed_state():
    return {
        "half": torch.randn(3, 5).half(),
        "brain": torch.randn(7).bfloat16(),
        "single": torch.randn(2, 3, 4),
        "scalar": torch.tensor(1.5),
        "empty": torch.zeros(0, 3),
    }


def llama_state(kv_rows=4, tied=True):
    state = {"tok_embeddings.weight": torch.randn(11, 8), "norm.weight": torch.randn(8)}
    shapes = {
        "attention_norm": [8],
        "ffn_norm": [8],
        "attention.wq": [8, 8],
        "attention.wk": [kv_rows, 8],
        "attention.wv": [kv_rows, 8],
        "attention.wo": [8, 8],
        "feed_forward.w1": [24, 8],
        "feed_forward.w2": [8, 24],
        "feed_forward.w3": [24, 8],
    }
    for layer in range(2):
        state |= {f"layers.{layer}.{part}.weight": torch.randn(shape) for part, shape in shapes.items()}
    return state if tied else state | {"output.weight": torch.randn(11, 8)}


def saved(folder, value, name="pytorch_model.bin", **options):
    torch.save(value, folder / name, **options)
    return folder / name


def rezip(path, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in entries.items():
            archive.writestr(name, change(name, data))


def test_safetensors_keep_every_bit_and_name_other_types(probe, tmp_path):
    state = mixed_state()
    others = {"mask": torch.ones(3, dtype=torch.bool), "ids": torch.arange(3)}
    save_file(state | others, tmp_path / "model.safetensors", metadata={"format": "pt"})
    result = probe.json("weights", tmp_path)
    assert_holds(result, state)
    assert result["unsupported"] == {"mask": "bool", "ids": "int64"}


@pytest.mark.parametrize("safe", [True, False])
def test_shards_are_joined(probe, tmp_path, safe):
    state = llama_state()
    save_torch_state_dict(state, tmp_path, max_shard_size=2000, safe_serialization=safe)
    shards = sorted(tmp_path.glob("*-of-*"))
    assert len(shards) > 2
    assert_holds(probe.json("weights", tmp_path), state)
    shards[1].unlink()
    assert shards[1].name in probe.error("weights", tmp_path)


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
def test_views_and_parameters_are_read_in_every_pickle_protocol(probe, tmp_path, protocol, options):
    base = torch.randn(6, 10)
    tagged, tagged_parameter = torch.randn(2), nn.Parameter(torch.randn(2))
    tagged.note = tagged_parameter.note = "an attribute"
    state = nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3)).state_dict()
    assert state._metadata
    state.update(
        mixed_state(),
        base=base,
        again=base,
        offset=base[2:4],
        transposed=base.T,
        stepped=base[1::2, 3::3],
        permuted=base.view(2, 3, 10).permute(2, 0, 1),
        expanded=base[5].expand(3, 10),
        half_transposed=base.half().T,
        parameter=nn.Parameter(torch.randn(70_000)[-2:]),
        tagged=tagged,
        tagged_parameter=tagged_parameter,
    )
    others = {"double": torch.ones(2).double(), "eight": torch.ones(2).to(torch.float8_e4m3fn)}
    everything = OrderedDict(state | others)
    everything._metadata = state._metadata
    saved(tmp_path, everything, pickle_protocol=protocol, **options)
    result = probe.json("weights", tmp_path)
    assert_holds(result, state)
    assert result["unsupported"] == {"double": "float64", "eight": "float8_e4m3fn"}


@pytest.mark.parametrize("name", ["legacy", "python2"])
def test_the_fuzzers_legacy_seeds_give_what_torch_loads(probe, tmp_path, name):
    """The second is as Python 2 pickled, with a tensor as PyTorch 0.3 wrote one on a part of a storage."""
    path = tmp_path / "pytorch_model.bin"
    path.write_bytes((Path(__file__).parents[1] / "fuzz/seeds/torch" / name).read_bytes())
    assert_holds(probe.json("weights", tmp_path), torch.load(path, "cpu", weights_only=False))


def test_a_recompressed_archive_is_read(probe, tmp_path):
    state = mixed_state()
    rezip(saved(tmp_path, state), compression=zipfile.ZIP_DEFLATED)
    assert_holds(probe.json("weights", tmp_path), state)


def test_an_archive_saved_without_checksums_is_read(probe, tmp_path):
    state = mixed_state()
    torch.serialization.set_crc32_options(False)
    try:
        saved(tmp_path, state)
    finally:
        torch.serialization.set_crc32_options(True)
    assert_holds(probe.json("weights", tmp_path), state)


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        ({"a": argparse.Namespace()}, {}, "argparse.Namespace"),
        ({"a": argparse.Namespace()}, {"pickle_protocol": 4}, "argparse.Namespace"),
        (nn.Linear(2, 2), {}, "torch.nn.modules.linear.Linear"),
        ({"a": torch.eye(2).to_sparse()}, {}, "_rebuild_sparse_tensor"),
        ({"a": argparse.Namespace()}, LEGACY, "argparse.Namespace"),
        ({"a": torch.ones(2)}, {"pickle_protocol": 0}, "protocol 0"),
        ({"a": torch.ones(2)._neg_view()}, {}, "negated"),
        ({"a": torch.ones(1).expand(1 << 40)}, {}, "times the size of the file"),
        ({"state_dict": {"a": torch.ones(2)}}, {}, "'state_dict'"),
        ([torch.ones(2)], {}, "expected a state dict"),
        ({}, {}, "no tensors"),
    ],
)
def test_what_is_not_a_plain_state_dict_is_refused(probe, tmp_path, value, options, cause):
    path = saved(tmp_path, value, **options)
    message = probe.error("weights", tmp_path)
    assert cause in message and str(path) in message


def test_a_flipped_bit_in_a_weight_is_caught(probe, tmp_path):
    weight = torch.randn(16)
    path = saved(tmp_path, {"a": weight})
    data = bytearray(path.read_bytes())
    data[data.index(weight.numpy().tobytes()) + 5] ^= 1
    path.write_bytes(data)
    assert "checksum" in probe.error("weights", tmp_path)


def test_big_endian_is_refused(probe, tmp_path):
    rezip(saved(tmp_path, mixed_state()), lambda name, data: b"big" if "byteorder" in name else data)
    assert "big-endian" in probe.error("weights", tmp_path)


@pytest.mark.parametrize("options", [{"pickle_protocol": 1}, {}, {"pickle_protocol": 5}, LEGACY])
def test_a_llama2c_training_checkpoint_gives_only_its_model(probe, tmp_path, options):
    state = llama_state()
    moments = {"step": torch.tensor(1.0), "exp_avg": torch.randn(8), "exp_avg_sq": torch.rand(8)}
    stored = state | {
        "output.weight": state["tok_embeddings.weight"],
        "layers.0.attention.mask": torch.ones(1, 1, 6, 6),
    }
    checkpoint = {
        "model": OrderedDict((f"_orig_mod.{name}", tensor) for name, tensor in stored.items()),
        "optimizer": {"state": {0: moments}, "param_groups": [{"betas": (0.9, 0.95), "fused": None}]},
        "model_args": ARGS,
        "iter_num": 298_000,
        "best_val_loss": torch.tensor(0.847),
        "config": {"compile": True, "seed": 2**70, "low": -(2**40), "tags": {"a"}, "raw": b"\xff"},
        "extras": [torch.bfloat16, torch.device("cpu"), torch.Size([2]), bytearray(b"a"), frozenset([1])],
    }
    result = probe.json("llama2c", saved(tmp_path, checkpoint, "ckpt.pt", **options))
    assert_holds(result, state)
    assert (result["sizes"], result["norm_epsilon"]) == (SIZES, 1e-5)


def test_minllamas_names_defaults_and_separate_head_are_understood(probe, tmp_path):
    state = llama_state(kv_rows=8, tied=False)
    stored = {".".join(MINLLAMA.get(part, part) for part in name.split(".")): t for name, t in state.items()}
    args = ARGS | dict(
        n_kv_heads=None, hidden_dim=None, layer_norm_eps=1e-6, position_embedding_type="rotary"
    )
    result = probe.json("llama2c", saved(tmp_path, {"model_args": args, "model": stored}, "model.pt"))
    assert_holds(result, state)
    assert (result["sizes"], result["norm_epsilon"]) == ([8, 24, 2, 4, 4, 11, 6], 1e-6)


@pytest.mark.parametrize(
    ("args", "tensors", "cause"),
    [
        ({"rope_theta": 5e5}, {}, "'rope_theta'"),
        ({"position_embedding_type": "absolute"}, {}, "'position_embedding_type'"),
        ({"norm_eps": 1e-5, "layer_norm_eps": 1e-6}, {}, "disagree"),
        ({"dim": None}, {}, "no dim"),
        ({"dim": "8"}, {}, "dim in model_args"),
        ({"n_heads": 3}, {}, "3 heads"),
        ({"n_layers": 3}, {}, "lacks the tensor 'layers.2."),
        ({"n_layers": 1}, {}, "'layers.1."),
        ({"vocab_size": 12}, {}, "is [11, 8], but model_args calls for [12, 8]"),
        ({}, {"norm.bias": torch.zeros(8)}, "'norm.bias'"),
        ({}, {"norm.weight": torch.ones(8).double()}, "float64"),
        ({}, {"_orig_mod.norm.weight": torch.ones(8)}, "two names"),
    ],
)
def test_a_llama_that_would_compute_something_else_is_refused(probe, tmp_path, args, tensors, cause):
    path = saved(tmp_path, {"model_args": ARGS | args, "model": llama_state() | tensors}, "model.pt")
    assert cause in probe.error("llama2c", path)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("version", [0, 1])
def test_a_llama2c_bin_of_either_version_gives_its_tensors_and_sizes(probe, tmp_path, version, tied):
    state = llama_state(tied=tied)

    def block(parts):
        tensors = [t for part in parts.split() for name, t in state.items() if name.split(".")[-2] == part]
        return b"".join(t.numpy().tobytes() for t in tensors)

    if version == 0:
        data = struct.pack("<7i", *SIZES[:5], 11 if tied else -11, 6)
        data += block("tok_embeddings attention_norm wq wk wv wo ffn_norm w1 w2 w3 norm") + bytes(6 * 2 * 4)
    else:
        data = (b"24ka" + struct.pack("<8i?", 1, *SIZES, tied)).ljust(256, b"\0")
        data += block("attention_norm ffn_norm norm tok_embeddings wq wk wv wo w1 w2 w3")
    (tmp_path / "model.bin").write_bytes(data + block("output"))
    result = probe.json("llama2c", tmp_path / "model.bin")
    assert_holds(result, state)
    assert result["sizes"] == SIZES

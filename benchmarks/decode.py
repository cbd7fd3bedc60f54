"""Prompt processing and decoding against llama.cpp, on the same weights in the same type."""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from harness import GRILLE, json_of, rounds, row, table, verdict
from models import save_llama_42m

import grille

PROMPT_TARGET = 1.25
DECODE_TARGET = 1.0
PROMPT_TOKENS = 512
NEW_TOKENS = 128
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
GATED = ("f32", "f16")  # in bf16 llama.cpp also rounds the activations, and multiplies in 16 bits


def write_gguf(model: Any, kind: str, path: Path) -> None:
    """With no vocabulary, since the peer is given ids."""
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        own = names.get_name(name, try_suffixes=(".weight",))
        values = weight.detach().float().numpy()
        stored = gguf.GGMLQuantizationType[kind.upper() if weight.ndim == 2 else "F32"]
        writer.add_tensor(own, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def memory_bandwidth() -> float:
    """Bytes per second that all threads read, at best."""
    values = torch.ones(2**28)
    seconds = []
    for _ in range(8):
        start = time.perf_counter()
        values.sum()
        seconds.append(time.perf_counter() - start)
    return float(values.nbytes / min(seconds))


def run_grille(folder: Path, prompt: str, precision: str) -> list[float]:
    """Tokens a second. As in llama-bench, a first prompt warms up, and decoding starts from nothing."""
    command = [GRILLE, "generate", "--model", folder, "--json", "--ignore-eos", "--precision", precision]
    _, second = json_of([*command, "--batch-size", 1, "--max-tokens", 1, *["--prompt", prompt] * 2])[
        "results"
    ]
    decoded = json_of([*command, "--max-tokens", NEW_TOKENS + 1])
    return [second["prompt_tokens"] / second["prompt_seconds"], NEW_TOKENS / decoded["decode_seconds"]]


def run_llama_cpp(path: Path) -> list[float]:
    peer = Path(__file__).with_name("llama_cpp_peer.py")
    return list(json_of([sys.executable, peer, path, PROMPT_TOKENS, NEW_TOKENS]))


def race(folder: Path, precision: str = "f32") -> list[list[float]]:
    """Median speeds as [prompt, decoding][grille, llama.cpp]."""
    prompt = " the" * (PROMPT_TOKENS - len(grille.Model(folder).encode(" the")) + 1)
    turns = [
        (run_grille(folder, prompt, precision), run_llama_cpp(folder / "model.gguf")) for _ in range(rounds())
    ]
    return [[statistics.median(turn[arm][part] for turn in turns) for arm in (0, 1)] for part in (0, 1)]


def measure() -> bool:
    bandwidth = memory_bandwidth()
    met = True
    with tempfile.TemporaryDirectory() as name:
        small, real = Path(name) / "42M", Path(name) / "SmolLM2-135M"
        models = {
            small: save_llama_42m(small),
            real: transformers.AutoModelForCausalLM.from_pretrained(REAL_MODEL),
        }
        transformers.AutoTokenizer.from_pretrained(REAL_MODEL).save_pretrained(real)
        title = f"decode: tokens a second. Memory is read at {bandwidth / 1e9:.0f} GB/s."
        table(title, "model", "type", "prompt", "llama.cpp", "decoding", "llama.cpp", "of bandwidth")
        for folder, model in models.items():
            for kind, dtype in TYPES.items():
                model.to(dtype).save_pretrained(folder)
                write_gguf(model, kind, folder / "model.gguf")
                prompt, decoding = race(folder)
                cells = []
                for (ours, theirs), target in ((prompt, PROMPT_TARGET), (decoding, DECODE_TARGET)):
                    cells += [f"{ours:,.0f}", f"{theirs:,.0f} ({ours / theirs:.2f}x)"]
                    met &= kind not in GATED or ours >= target * theirs
                share = decoding[0] * sum(weight.nbytes for weight in model.parameters()) / bandwidth
                row(folder.name, kind, *cells, f"{share:.0%}")
    return verdict(
        f"{PROMPT_TARGET}x on prompts and {DECODE_TARGET}x in decoding, in {' and '.join(GATED)}", met
    )

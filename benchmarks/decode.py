"""Prompt processing and decoding against llama.cpp, on the same weights in the same type."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from classify import save_model

import grille

PROMPT_TARGET = 1.25
DECODE_TARGET = 1.0
PROMPT_TOKENS = 512
NEW_TOKENS = 128
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
GATED = ("f32", "f16")  # in bf16 llama.cpp also rounds the activations, and multiplies in 16 bits


def write_gguf(model: Any, kind: str, path: Path) -> None:
    """With no vocabulary, which llama-bench does not use."""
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


def output_of(command: list[Any], cores: set[int]) -> Any:
    done = subprocess.run(
        list(map(str, command)),
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return json.loads(done.stdout)


def run_grille(program: Path, folder: Path, prompt: str, cores: set[int]) -> tuple[float, float]:
    """Tokens per second. As in llama-bench, a first prompt warms up, and decoding starts from nothing."""
    command = [program, "generate", "--model", folder, "--json", "--ignore-eos"]
    prompts = output_of([*command, "--batch-size", 1, "--max-tokens", 1, *["--prompt", prompt] * 2], cores)[
        "results"
    ]
    decoded = output_of([*command, "--max-tokens", NEW_TOKENS + 1], cores)
    return prompts[1]["prompt_tokens"] / prompts[1]["prompt_seconds"], NEW_TOKENS / decoded["decode_seconds"]


def run_llama_cpp(program: str, path: Path, cores: set[int]) -> tuple[float, float]:
    threads = os.environ["OMP_NUM_THREADS"]
    command = [
        program,
        "-m",
        path,
        "-t",
        threads,
        "-fa",
        1,
        "-p",
        PROMPT_TOKENS,
        "-n",
        NEW_TOKENS,
        "-r",
        1,
        "-o",
        "json",
    ]
    prompt, decoded = output_of(command, cores)
    return prompt["avg_ts"], decoded["avg_ts"]


def decode_table(program: Path, data: Path, rounds: int, cores: set[int]) -> bool:
    peer = shutil.which("llama-bench")
    if peer is None or not data.is_dir():
        print(
            "\ndecode: skipped. It needs the public data, and llama-bench (conda-forge's llama.cpp) on PATH."
        )
        return True
    bandwidth = memory_bandwidth()
    print(f"\ndecode: tokens per second. Memory is read at {bandwidth / 1e9:.0f} GB/s.\n")
    print(
        "| model | type | prompt | llama.cpp | speed-up | decoding | llama.cpp | speed-up | of bandwidth |\n"
        + "|---" * 9
        + "|"
    )
    met = True
    with tempfile.TemporaryDirectory() as name:
        small, real = Path(name) / "42M", Path(name) / "SmolLM2-135M"
        models = {
            small: save_model(small, data),
            real: transformers.AutoModelForCausalLM.from_pretrained(REAL_MODEL),
        }
        transformers.AutoTokenizer.from_pretrained(REAL_MODEL).save_pretrained(real)
        for folder, model in models.items():
            for kind, dtype in TYPES.items():
                model.to(dtype).save_pretrained(folder)
                write_gguf(model, kind, folder / "model.gguf")
                prompt = " the" * (PROMPT_TOKENS - len(grille.Model(folder).encode(" the")) + 1)
                runs = [
                    (
                        run_grille(program, folder, prompt, cores),
                        run_llama_cpp(peer, folder / "model.gguf", cores),
                    )
                    for _ in range(rounds)
                ]
                cells = []
                for part, target in enumerate((PROMPT_TARGET, DECODE_TARGET)):
                    ours, theirs = (statistics.median(run[arm][part] for run in runs) for arm in (0, 1))
                    cells.append(f"{ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}x")
                    met &= kind not in GATED or ours >= target * theirs
                share = ours * sum(weight.nbytes for weight in model.parameters()) / bandwidth
                print(f"| {folder.name} | {kind} | {' | '.join(cells)} | {share:.0%} |", flush=True)
    print(f"\nTargets in {', '.join(GATED)}: {'met' if met else 'MISSED'}.")
    return met

"""SmolLM2-135M in int8, beside llama.cpp's Q8_0 and transformers in bf16."""

import tempfile
import time
from pathlib import Path

import torch
import transformers
from decode import PROMPT_TOKENS, REAL_MODEL, race, write_gguf
from harness import rounds, row, table, verdict


def measure() -> bool:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(REAL_MODEL, dtype="bfloat16")
    with tempfile.TemporaryDirectory() as name:
        model.save_pretrained(name)
        transformers.AutoTokenizer.from_pretrained(REAL_MODEL).save_pretrained(name)
        write_gguf(model, "q8_0", Path(name, "model.gguf"))
        prompt, decoding = race(Path(name), "int8")
    seconds = []
    for _ in range(rounds()):
        start = time.perf_counter()
        with torch.inference_mode():
            model(torch.arange(PROMPT_TOKENS)[None], logits_to_keep=1)
        seconds.append(time.perf_counter() - start)
    prompt.append(PROMPT_TOKENS / min(seconds))
    table(
        "SmolLM2-135M, tokens a second", "job", "grille in int8", "llama.cpp in Q8_0", "transformers in bf16"
    )
    for job, (ours, *theirs) in (("prompt", prompt), ("decoding", decoding)):
        row(job, f"{ours:,.0f}", *(f"{own:,.0f} ({ours / own:.2f}x)" for own in theirs))
    return verdict("1.25x on prompts", prompt[0] >= 1.25 * max(prompt[1:])) & verdict(
        "1.1x in decoding", decoding[0] >= 1.1 * decoding[1]
    )

"""The time of a default audit of GPT-2 in transformers, and of a training set-up for SmolLM2-135M."""

import time
from pathlib import Path

import transformers
from harness import verdict

import grille

TARGET = 60


def measure() -> bool:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    start = time.perf_counter()
    report = grille.audit(model)
    seconds = time.perf_counter() - start
    print(
        f"\naudit: GPT-2, {sum(probe.experiments for probe in report.probes)} experiments in {seconds:.0f} s."
    )
    return verdict(f"{TARGET} s", seconds < TARGET) & measure_training()


def measure_training() -> bool:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    words = (Path(__file__).parents[1] / "docs/masks.md").read_text().split()
    texts = [" ".join(words[row : row + 40 + row * 37 % 200]) for row in range(256)]
    examples = [tokenizer(text, truncation=True, max_length=512) for text in texts]
    collate = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    start = time.perf_counter()
    grille.audit_training(model, examples, collate)
    seconds = time.perf_counter() - start
    print(f"audit_training: SmolLM2-135M, 256 examples of up to 512 tokens in {seconds:.0f} s.")
    return verdict(f"{TARGET} s", seconds < TARGET)

"""The time of a default audit of GPT-2 in transformers."""

import time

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
    return verdict(f"{TARGET} s", seconds < TARGET)

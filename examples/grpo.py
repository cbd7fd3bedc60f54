"""GRPO with TRL, in which each prompt is computed once for all its samples.

It rewards a chat model for right sums, and for short answers. Run it as `python examples/grpo.py`.
"""

import argparse
import random
import re
from typing import Any

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from grille.transformers import savings, share_prefixes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--out", default="runs/grpo")
arguments = parser.parse_args()

SYSTEM = (
    "You check the till of a small shop. A program reads your reply, so give the number and nothing else."
)


def problem(a: int, b: int) -> dict[str, Any]:
    prompt = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": f"What is {a} + {b}?"}]
    return {"prompt": prompt, "total": str(a + b)}


def reward(completions: list[Any], total: list[str], **_: Any) -> list[float]:
    texts = [completion[0]["content"] for completion in completions]
    last_numbers = [re.findall(r"\d+", text)[-1:] for text in texts]
    return [
        (n == [right]) - len(text) / 100 for text, n, right in zip(texts, last_numbers, total, strict=True)
    ]


chance = random.Random(0)
trainer = GRPOTrainer(
    arguments.model,
    reward_funcs=reward,
    train_dataset=Dataset.from_list(
        [problem(chance.randrange(50), chance.randrange(50)) for _ in range(256)]
    ),
    args=GRPOConfig(
        arguments.out,
        max_steps=arguments.steps,
        num_generations=8,
        per_device_train_batch_size=8,  # only the rows of one batch share, so it holds a whole group
        max_completion_length=16,
        learning_rate=5e-6,
        logging_steps=1,
        bf16=False,
        save_strategy="no",
    ),
)
share_prefixes(trainer.model)

trainer.train()
trainer.save_model()
print(savings(trainer.model))

"""DPO with TRL, in which each prompt is computed once for its two answers.

It teaches a chat model to answer a sum with the number alone. Run it as `python examples/dpo.py`.
"""

import argparse
import random

from datasets import Dataset
from trl import DPOConfig, DPOTrainer

from grille.transformers import savings, share_prefixes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--out", default="runs/dpo")
arguments = parser.parse_args()

SYSTEM = (
    "You check the till of a small shop. A program reads your reply, so give the number and nothing else."
)


def pair(a: int, b: int) -> dict[str, list[dict[str, str]]]:
    return {
        "prompt": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": f"What is {a} + {b}?"}],
        "chosen": [{"role": "assistant", "content": f"{a + b}"}],
        "rejected": [{"role": "assistant", "content": f"The sum of {a} and {b} is {a + b}."}],
    }


chance = random.Random(0)
trainer = DPOTrainer(
    arguments.model,
    train_dataset=Dataset.from_list([pair(chance.randrange(50), chance.randrange(50)) for _ in range(256)]),
    args=DPOConfig(
        arguments.out,
        max_steps=arguments.steps,
        per_device_train_batch_size=4,
        learning_rate=5e-6,
        logging_steps=1,
        bf16=False,
        save_strategy="no",
    ),
)
share_prefixes(trainer.model)
share_prefixes(trainer.ref_model)  # TRL loads it apart. With LoRA there is none.

trainer.train()
trainer.save_model()
print(savings(trainer.model))

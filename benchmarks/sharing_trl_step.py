"""sharing_trl_step.py dpo|grpo padded|shared times one of TRL's steps, and prints JSON."""

import json
import random
import sys
import tempfile
import time
from typing import Any

from harness import start_pytorch

PROMPT = 512
WORDS = ["<pad>", "<s>", "</s>", *(f"w{number}" for number in range(31997))]


def texts(count: int, length: int, chance: random.Random) -> list[str]:
    return ["".join(f" {word}" for word in chance.choices(WORDS[3:], k=length)) for _ in range(count)]


def tokenizer() -> Any:
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({x: n for n, x in enumerate(WORDS)}, "<pad>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )


def reward(completion_ids: list[list[int]], **_: Any) -> list[float]:
    return [sum(ids) / 1e5 for ids in completion_ids]


def trainer_of(name: str, folder: str, steps: int, back_end: str) -> Any:
    """TRL's defaults, gradient checkpointing among them, but for fp32 and GRPO's reference model."""
    import datasets
    import trl

    chance = random.Random(0)
    columns = {"prompt": texts(steps, PROMPT, chance)}
    settings = {"max_steps": steps, "use_cpu": True, "bf16": False, "logging_steps": 1, "report_to": []}
    settings |= {"save_strategy": "no", "disable_tqdm": True}
    settings |= {"model_init_kwargs": {"attn_implementation": back_end, "dtype": "float32"}}
    if name == "dpo":
        columns |= {key: texts(steps, 127, chance) for key in ("chosen", "rejected")}  # and an end marker
        kind, more = (
            trl.DPOTrainer,
            {"args": trl.DPOConfig(folder, per_device_train_batch_size=1, **settings)},
        )
    else:
        settings |= {"num_generations": 8, "max_completion_length": 64, "beta": 0.04}
        config = trl.GRPOConfig(folder, per_device_train_batch_size=8, **settings)
        kind, more = trl.GRPOTrainer, {"args": config, "reward_funcs": reward}
    return kind(
        folder, train_dataset=datasets.Dataset.from_dict(columns), processing_class=tokenizer(), **more
    )


def timed(owner: Any, method: str, times: list[tuple[float, float]]) -> None:
    original = getattr(owner, method)

    def clocked(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = original(*arguments, **options)
        times.append((start, time.perf_counter()))
        return result

    setattr(owner, method, clocked)


def main(name: str, side: str) -> None:
    """A step runs from one of the optimiser's updates to the next, so the first only warms up."""
    start_pytorch()
    from models import llama_42m

    from grille.transformers import savings, share_prefixes

    updates: list[tuple[float, float]] = []
    generating: list[tuple[float, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        llama_42m().save_pretrained(folder)
        trainer = trainer_of(name, folder, 2, "grille" if side == "shared" else "sdpa")
        if side == "shared":
            share_prefixes(trainer.model)
            share_prefixes(trainer.ref_model)
        timed(trainer.callback_handler, "on_step_end", updates)
        timed(trainer.model, "generate", generating)
        trainer.train()
    logged = [entry for entry in trainer.state.log_history if "loss" in entry]
    result = {
        "seconds": updates[1][1] - updates[0][1],
        "generating": sum(end - start for start, end in generating[1:]),
        "saving": savings(trainer.model).saving if side == "shared" else 1,
        "measures": [float(logged[0][key]) for key in ("loss", "grad_norm")],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

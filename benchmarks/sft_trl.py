"""sft_trl.py FOLDER trains examples/recipes/chat.toml's adapter in TRL on those chats. Prints JSON."""

import json
import sys
from pathlib import Path

from harness import start_pytorch


def main(folder: Path) -> None:
    """In fp32, and without gradient checkpointing, which only costs time here."""
    start_pytorch()
    import datasets
    import peft
    import trl

    chats = [json.loads(line)["messages"] for line in (folder / "train.jsonl").read_text().splitlines()]
    settings = trl.SFTConfig(
        str(folder / "trl"),
        packing=True,
        max_length=512,
        per_device_train_batch_size=2,
        num_train_epochs=1,
        learning_rate=1e-3,
        lr_scheduler_type="cosine",
        warmup_steps=1,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        model_init_kwargs={"dtype": "float32", "use_cache": False},
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = trl.SFTTrainer(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        settings,
        train_dataset=datasets.Dataset.from_list(
            [{"prompt": own[:1], "completion": own[1:]} for own in chats]
        ),
        peft_config=peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM"),
    )
    result = trainer.train()
    trainer.save_model()
    print(json.dumps({"seconds": result.metrics["train_runtime"], "steps": result.global_step}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

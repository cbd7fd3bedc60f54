"""train_peer.py CASE eager|compiled|autocast trains a case of train.py in transformers, and prints JSON."""

import json
import resource
import sys
from dataclasses import asdict
from typing import Any

from harness import megabytes_of, start_pytorch
from train import CASES
from training import train_pytorch


def main(case: str, mode: str) -> None:
    """The memory leaves out what the imports take."""
    start_pytorch()
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    imports = megabytes_of(resource.getrusage(resource.RUSAGE_SELF))
    steps, keys = CASES[case]
    config = LlamaConfig(
        vocab_size=steps.vocab_size,
        hidden_size=keys["model.width"],
        num_hidden_layers=keys["model.layers"],
        num_attention_heads=keys["model.heads"],
        intermediate_size=keys["model.ffn"],
        tie_word_embeddings=True,
        use_cache=False,
    )
    model = LlamaForCausalLM(config).train()

    def loss_of(ids: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=mode == "autocast"):
            return model(ids, labels=ids).loss

    measured = train_pytorch(steps, model, torch.compile(loss_of) if mode == "compiled" else loss_of)
    megabytes = megabytes_of(resource.getrusage(resource.RUSAGE_SELF)) - imports
    print(json.dumps(asdict(measured) | {"megabytes": megabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])

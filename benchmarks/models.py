"""Models for the peers."""

import copy
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from harness import data_file

transformers.logging.disable_progress_bar()


def llama_42m() -> Any:
    config = transformers.LlamaConfig(
        hidden_size=512,
        num_hidden_layers=8,
        num_attention_heads=8,
        intermediate_size=1376,
        max_position_embeddings=1024,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(config).eval()


def save_llama_42m(folder: Path) -> Any:
    model = llama_42m()
    model.save_pretrained(folder)
    shutil.copy(data_file("llama2-tokenizer/tokenizer.model"), folder)
    return model


def with_onednn(model: Any) -> Any:
    """PyTorch's default products go through MKL, which leaves some of an AMD processor unused."""

    def forward(weight: Any, bias: Any, x: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    tuned = copy.deepcopy(model)
    for module in tuned.modules():
        if isinstance(module, torch.nn.Linear | transformers.Conv1D):
            weight = module.weight.detach()
            weight = weight.T.contiguous() if isinstance(module, transformers.Conv1D) else weight
            module.forward = partial(
                forward, torch.ops.mkldnn._reorder_linear_weight(weight, 1024), module.bias
            )
    return tuned

"""Tiny transformers models in pairs: one on `eager`, and its twin on the grille back end."""

import copy

import torch
import transformers
from definition import assert_agree
from tiny_models import random_model

import grille.transformers  # noqa: F401 (it registers the back end)

IDS = torch.randint(3, 131, (3, 45), generator=torch.Generator().manual_seed(0))
RIGHT = (torch.arange(45) < torch.tensor([[45], [30], [7]])).long()
FAMILIES = {
    "llama": {},
    "gpt2": {},
    "mistral": {"sliding_window": 9},
    "gemma2": {"head_dim": 8, "sliding_window": 9, "attn_logit_softcapping": 1.5, "query_pre_attn_scalar": 5},
    "gpt_oss": {
        "head_dim": 8,
        "sliding_window": 9,
        "intermediate_size": 64,
        "num_local_experts": 2,
        "num_experts_per_tok": 2,
        "max_position_embeddings": 131072,
    },
}


def pair(family):
    torch.manual_seed(0)
    if family == "bert":
        config = transformers.BertConfig(
            vocab_size=131,
            hidden_size=48,
            num_hidden_layers=2,
            num_attention_heads=4,
            intermediate_size=60,
            initializer_range=0.2,
        )
        eager = transformers.BertForMaskedLM(config).eval()
    elif family == "t5":
        config = transformers.T5Config(vocab_size=131, d_model=32, d_kv=8, d_ff=40, num_layers=2, num_heads=4)
        eager = transformers.AutoModelForSeq2SeqLM.from_config(config, attn_implementation="eager").eval()
        ours = transformers.AutoModelForSeq2SeqLM.from_config(
            copy.deepcopy(config), attn_implementation="grille"
        ).eval()
        ours.load_state_dict(eager.state_dict())
        return eager, ours
    else:
        eager = random_model(family, **FAMILIES[family])
    ours = copy.deepcopy(eager)
    eager.set_attn_implementation("eager")
    ours.set_attn_implementation("grille")
    return eager, ours


def logits_and_gradients(model, real=..., **inputs):
    logits = model(**{"input_ids": IDS, **inputs}).logits[real]
    gradients = torch.autograd.grad(logits.log_softmax(-1)[..., 5].mean(), list(model.parameters()))
    return [logits.detach(), *gradients]


def assert_same(models, real=..., **inputs):
    assert_agree(*(logits_and_gradients(model, real, **inputs) for model in reversed(models)), 2e-5)


def as_4d(mask, length=45):
    return torch.zeros(1, 1, length, length).masked_fill(
        ~torch.from_numpy(mask.to_dense(length)), torch.finfo().min
    )

"""Small random models, and scores computed the slow way with transformers."""

import numpy as np
import torch
import transformers

SIZES = {
    "vocab_size": 131,
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
}
BLOOM_SIZES = {"vocab_size": 131, "hidden_size": 48, "n_layer": 3, "n_head": 6}
GPT2_SIZES = {"vocab_size": 131, "n_embd": 48, "n_layer": 3, "n_head": 4, "n_positions": 128}


XLNET_SIZES = {"vocab_size": 131, "d_model": 48, "n_layer": 3, "n_head": 4, "d_head": 12, "d_inner": 70}


def random_model(family, **options):
    sizes = {"gpt2": GPT2_SIZES, "bloom": BLOOM_SIZES, "xlnet": XLNET_SIZES}.get(family, SIZES)
    config = transformers.AutoConfig.for_model(
        family, **{**sizes, "bos_token_id": 1, "eos_token_id": 2, **options}
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    # The default weights are so small, and the biases and gains so even, that a wrong model would pass.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )


@torch.no_grad()
def reference_logits(model, ids, sees=None):
    mask = None
    if sees is not None:
        index = torch.arange(len(ids))
        mask = torch.where(sees(index[:, None], index[None, :]), 0.0, -torch.inf)[None, None].to(model.dtype)
    return model(torch.tensor([ids]), attention_mask=mask, use_cache=False).logits[0].numpy()


def reference_score(model, context, label, sees=None):
    """One pass for each label token, so that no mask can show it early."""
    total = 0.0
    for count, token in enumerate(label):
        logits = reference_logits(model, context + label[:count], sees)[-1].astype(np.float64)
        total += logits[token] - np.logaddexp.reduce(logits)
    return total


def greedy(model, ids, count, sees=None):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(reference_logits(model, ids, sees)[-1].argmax()))
    return ids[-count:]


def write_llama2c(model, path, names=("wq", "wk", "wv", "wo"), prefix=""):
    """Saves a transformers Llama as llama2.c's training script would."""
    config = model.config

    def interleave(weight):
        return weight.view(-1, 2, config.head_dim // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)

    state = {
        "tok_embeddings.weight": model.model.embed_tokens.weight,
        "norm.weight": model.model.norm.weight,
        "output.weight": model.lm_head.weight,
    }
    for index, layer in enumerate(model.model.layers):
        attention, mlp = layer.self_attn, layer.mlp
        parts = {
            f"attention.{names[0]}": interleave(attention.q_proj.weight),
            f"attention.{names[1]}": interleave(attention.k_proj.weight),
            f"attention.{names[2]}": attention.v_proj.weight,
            f"attention.{names[3]}": attention.o_proj.weight,
            "feed_forward.w1": mlp.gate_proj.weight,
            "feed_forward.w2": mlp.down_proj.weight,
            "feed_forward.w3": mlp.up_proj.weight,
            "attention_norm": layer.input_layernorm.weight,
            "ffn_norm": layer.post_attention_layernorm.weight,
        }
        state |= {f"layers.{index}.{name}.weight": weight for name, weight in parts.items()}
    arguments = {
        "dim": config.hidden_size,
        "n_layers": config.num_hidden_layers,
        "n_heads": config.num_attention_heads,
        "n_kv_heads": config.num_key_value_heads,
        "vocab_size": config.vocab_size,
        "multiple_of": 32,
        "max_seq_len": config.max_position_embeddings,
        "dropout": 0.0,
    }
    torch.save(
        {"model_args": arguments, "model": {prefix + name: x.detach() for name, x in state.items()}}, path
    )

"""A tiny random model of every text architecture in transformers, with no download."""

import dataclasses

import torch
import transformers
from transformers.models.auto import modeling_auto as auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

VOCAB, LAYERS = 128, 2
MODELS = dict(auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)  # the causal ones; EVERY has the others too
SIZES = {
    VOCAB: """vocab_size vocab_size_per_layer_input entity_vocab_size encoder_hash_byte_group_vocab
        decoder_vocab_size ngram_vocab_size_base pronunciation_vocab_size shape_vocab_size""",
    32: """hidden_size d_model n_embd dim emb_dim embedding_size embedding_dim input_embedding_size
        d_latents output_embedding_size intra_bottleneck_size entity_emb_size
        cross_attention_hidden_size hidden_size_global pronunciation_embed_dim shape_embed_dim
        out_hidden_size projection_dim dim_model_base mm_embed_dim""",
    48: """intermediate_size ffn_dim d_ff dff dim_ff d_inner encoder_ffn_dim decoder_ffn_dim
        ffn_hidden_size mlp_dim dense_intermediate_size intermediate_size_mlp feed_forward_size
        hidden_dim""",
    16: """moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size
        expert_ffn_hidden_size moe_shared_expert_intermediate_size kv_lora_rank q_lora_rank
        o_lora_rank hc_lowrank router_hidden_size hidden_size_per_layer_input index_head_dim
        mamba_head_dim image_size num_latents embedding_rank""",
    8: """head_dim global_head_dim swa_head_dim d_kv d_head dim_head kv_channels attention_head_size
        qk_nope_head_dim qk_rope_head_dim v_head_dim linear_head_dim linear_key_head_dim
        linear_value_head_dim state_size mamba_d_state ssm_state_size mamba_chunk_size chunk_size
        patch_size laurel_rank adapter_rank query_pre_attn_scalar num_mel_bins max_source_positions""",
    6: """sliding_window sliding_window_size window_size attention_window_size attention_chunk_size
        local_attention""",
    4: """num_attention_heads n_head n_heads num_heads attention_heads encoder_attention_heads
        decoder_attention_heads num_encoder_attention_heads num_decoder_attention_heads
        swa_num_attention_heads linear_num_heads rotary_dim linear_num_value_heads mamba_n_heads
        mamba_num_heads num_experts num_local_experts n_routed_experts moe_num_experts
        zero_expert_num index_topk attention_window""",
    2: """num_key_value_heads swa_num_key_value_heads linear_num_key_heads num_experts_per_tok moe_k
        moe_topk o_groups index_n_heads num_self_attends_per_block""",
    1: "n_group topk_group n_groups first_k_dense_replace num_dense_layers max_window_layers",
    0: "num_kv_shared_layers",
}
SIZES = {name: size for size, names in SIZES.items() for name in names.split()}
DEPTHS = """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers
    num_encoder_layers num_decoder_layers depth"""
IF_NONE = [
    "num_key_value_heads",
    "head_dim",
    "n_group",
    "topk_group",
    "num_experts_per_tok",
    "n_routed_experts",
]
HYBRID = dict(layer_types=["linear_attention", "full_attention"], num_hidden_layers=2)
SPECIAL = {  # by model type
    "bamba": dict(attn_layer_indices=[1]),
    "blt": dict(num_hidden_layers=2),
    "dbrx": dict(attn_config=dict(kv_n_heads=2, clip_qkv=8.0, rope_theta=1e4)),
    "deepseek_v4": dict(
        num_key_value_heads=1,
        head_dim=16,
        partial_rotary_factor=0.5,
        compress_rates=dict(compressed_sparse_attention=2, heavily_compressed_attention=4),
    ),
    "dots1": dict(n_shared_experts=1),
    "esm": dict(vocab_size=VOCAB, pad_token_id=0),
    "esmc": dict(num_key_value_heads=4),
    "falcon_h1": dict(mamba_d_ssm=64),
    "funnel": dict(block_sizes=[1, 1]),
    "gemma3": dict(mm_tokens_per_image=4),
    "gemma4_text": dict(global_head_dim=8),
    "gemma4_unified_text": dict(global_head_dim=8),
    "gpt_neo": dict(attention_types=[[["global", "local"], 1]]),
    "granitemoehybrid": HYBRID,
    "jamba": dict(attn_layer_period=2, attn_layer_offset=1),
    "lfm2": dict(layer_types=["conv", "full_attention"]),
    "lfm2_moe": dict(layer_types=["conv", "full_attention"]),
    "llama4_text": dict(no_rope_layers=[1, 0]),
    "mamba2": dict(head_dim=16),
    "llava": dict(image_seq_length=4),
    "neomme": dict(head_dim=16),
    "qwen4_exp_text": dict(
        indexer_n_heads=2, indexer_kv_heads=1, indexer_head_dim=8, indexer_budget=4, indexer_compress_ratio=2
    ),
    "recurrent_gemma": dict(num_hidden_layers=3),
    "reformer": dict(attn_layers=["local", "local"], axial_pos_embds=False, local_attn_chunk_length=4),
    "xlstm": dict(hidden_size=128),
    "zaya": dict(num_experts_per_tok=1),
    "zamba": dict(num_hidden_layers=4, layers_block_type=["linear_attention", "hybrid"] * 2),
    "zamba2": dict(num_hidden_layers=2, layers_block_type=["linear_attention", "hybrid"]),
}
VARIANTS = {  # options that change the attention, and are off by default or at this size
    "qwen2:window": dict(use_sliding_window=True, layer_types=["full_attention", "sliding_attention"]),
    "qwen2_moe:window": dict(use_sliding_window=True, layer_types=["sliding_attention", "full_attention"]),
    "mixtral:window": dict(sliding_window=6),
    "phi3:window": dict(sliding_window=6),
    "starcoder2:window": dict(sliding_window=6),
    "doge:sparse": dict(keep_window_size=5),
    "gpt2:scaled": dict(scale_attn_by_inverse_layer_idx=True, reorder_and_upcast_attn=True),
    "falcon:alibi": dict(alibi=True),
    "gemma4_text:512": dict(global_head_dim=512),
    "gemma4_text:shared": dict(
        num_hidden_layers=4, num_kv_shared_layers=2, layer_types=["sliding_attention", "full_attention"] * 2
    ),
    "gemma3_text:softcap": dict(attn_logit_softcapping=2.0),
    "gemma3_text:bidirectional": dict(use_bidirectional_attention=True),
    "gemma2:bidirectional": dict(use_bidirectional_attention=True),
    "llama:bidirectional": dict(is_causal=False),
    "minimax_m3_vl_text:sparse": dict(
        layer_types=["full_attention", "minimax_m3_sparse"], index_block_size=2, index_topk_blocks=2
    ),
}
MODELS |= {name: MODELS[name.split(":")[0]] for name in VARIANTS}
PAIRS = auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
EVERY = (
    MODELS
    | {
        f"masked/{kind}": name
        for kind, name in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES.items()
        if kind not in PAIRS
    }
    | {
        f"seq2seq/{kind}": name
        for kind, name in PAIRS.items()
        if CONFIG_MAPPING[kind].is_encoder_decoder and kind != "encoder-decoder"
    }
    | {
        f"image/{kind}": auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES[kind]
        for kind in ("llava", "paligemma")
    }
)
# It is text, so that the manual can show the very lines that make each model.
TINY = """\
import torch, transformers


def tiny(name, **settings):
    model_class = getattr(transformers, name)
    torch.manual_seed(0)
    model = model_class._from_config(model_class.config_class(**settings), dtype=torch.float32).eval()
    with torch.no_grad():  # weights large enough that attention matters
        for weight in filter(torch.is_floating_point, model.parameters()):
            if weight.ndim > 1:
                weight.normal_(0, max(weight.shape[-1], 16) ** -0.5 * 1.3)
            else:
                weight.add_(0.1 * torch.randn_like(weight))
    return model
"""


def settings(config_class):
    """The keywords that make a config of this class small."""
    defaults = {field.name: field.default for field in dataclasses.fields(config_class)}
    try:
        kinds = list(dict.fromkeys(getattr(config_class(), "layer_types", None) or []))
    except Exception:
        kinds = []
    depth, small = max(LAYERS, len(kinds)), {}
    for name, value in defaults.items():
        if name in SIZES and (type(value) is int and value > 0 or value is None and name in IF_NONE):
            small[name] = SIZES[name]
        elif name in DEPTHS.split() and type(value) is int:
            small[name] = depth
        elif name.endswith(("_token_id", "_token_index")) and type(value) in (int, list, tuple):
            if type(value) is not int or value > 3:
                small[name] = {"pad": 0, "bos": 1, "eos": 2}.get(name[:3], VOCAB - 1 - len(small) % 20)
        elif (
            any(word in name for word in ("dropout", "pdrop", "layerdrop", "jitter")) and type(value) is float
        ):
            small[name] = 0.0
        elif name == "attn_logit_softcapping" and value:
            small[name] = 2.0
    if kinds and "layer_types" in defaults:
        small["layer_types"] = (kinds * depth)[:depth]
    if "kv_lora_rank" in defaults:
        small |= {name: 4 for name in ["num_key_value_heads"] if name in defaults}
    for name, sub_class in config_class.sub_configs.items():
        if not issubclass(sub_class, transformers.PreTrainedConfig):  # AutoConfig
            sub_class = type(getattr(config_class(), name))
        if issubclass(sub_class, transformers.PreTrainedConfig):
            small[name] = settings(sub_class) | {"model_type": sub_class.model_type}
    return small | SPECIAL.get(config_class.model_type, {})


def source(name, back_end=None):
    """The lines that make `model`, after those of TINY."""
    family, _, kind = name.split(":")[0].rpartition("/")
    config_class = getattr(transformers, EVERY[name]).config_class
    small = settings(config_class) | VARIANTS.get(name, {})
    defaults = {field.name: field.default for field in dataclasses.fields(config_class)}
    small |= {
        flag: not family for flag in ("is_decoder", "causal") if flag in defaults and family != "seq2seq"
    }
    small = {key: value for key, value in small.items() if value != defaults.get(key)}
    small |= {"attn_implementation": back_end} if back_end else {}
    keywords = ", ".join(f"{key}={value!r}" for key, value in small.items())
    return f"model = tiny({EVERY[name]!r}, {keywords})" + '\nmodel.set_default_language("en_XX")' * (
        kind == "xmod"
    )


def run(lines, **names):
    exec(TINY + lines, names)
    return names["model"]


def build(name, back_end="eager"):
    """The same weights for every back end."""
    with torch.device("meta"):
        if (count := run(source(name, "eager")).num_parameters()) > 20e6:
            raise MemoryError(f"{count / 1e6:.0f}M parameters")
    return run(source(name, back_end))

#include "grille/mask/masks.h"
#include "model/families.h"

namespace grille {
namespace {

const TensorNames gpt2_names{.root = "transformer.",
                             .token_embedding = "wte",
                             .position_embedding = "wpe",
                             .layers = "h.",
                             .attention_norm = "ln_1",
                             .fused = "attn.c_attn",
                             .attention_out = "attn.c_proj",
                             .ffn_norm = "ln_2",
                             .up = "mlp.c_fc",
                             .down = "mlp.c_proj",
                             .final_norm = "ln_f",
                             .transposed = true,
                             .buffers = {".attn.bias", ".attn.masked_bias"}};

constexpr Spelling gpt2_keys[] = {
    {"width", "n_embd"},        {"layers", "n_layer"},         {"heads", "n_head"},
    {"ffn", "n_inner"},         {"max_length", "n_positions"}, {"activation", "activation_function"},
    {"dropout", "resid_pdrop"}, {"dropout", "embd_pdrop"},     {"attention_dropout", "attn_pdrop"}};

}  // namespace

constinit const std::span<const Spelling> gpt2_spellings = gpt2_keys;

Architecture read_gpt2(ConfigReader& options, const std::string& family) {
  ModelConfig config{.family = family,
                     .vocab_size = options.count("vocab_size", 50257),
                     .width = options.count("n_embd", 768),
                     .layers = options.count("n_layer", 12),
                     .heads = options.count("n_head", 12),
                     .max_length = options.count("n_positions", 1024)};
  config.ffn = options.count("n_inner", 4 * config.width);
  split_into_heads(config, options.file());
  config.masks.assign(config.layers, masks::causal());
  // reorder_and_upcast_attn asks for scores in f32, as they always are here.
  options.pass_over({"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "reorder_and_upcast_attn",
                     "summary_activation", "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                     "summary_use_proj"});
  return {.config = config,
          .names = &gpt2_names,
          .class_prefix = "GPT2",
          .class_suffix = "LMHeadModel",
          .positions = PositionKind::learned,
          .norm = NormKind::layer,
          .epsilon = options.number("layer_norm_epsilon", 1e-5),
          .qkv_bias = true,
          .scale = options.flag("scale_attn_weights", true) ? std::nullopt : std::optional(1.0),
          .scale_by_depth = options.flag("scale_attn_by_inverse_layer_idx", false),
          .output_bias = true,
          .activation = options.activation("activation_function", "gelu_new"),
          .ffn_bias = true,
          .tied = options.flag("tie_word_embeddings", true)};
}

}  // namespace grille

#include <cmath>

#include "model/families/families.h"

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

constexpr ConfigKey gpt2_keys[] = {
    {"width", "n_embd"},        {"layers", "n_layer"},         {"heads", "n_head"},
    {"ffn", "n_inner"},         {"max_length", "n_positions"}, {"activation", "activation_function"},
    {"dropout", "resid_pdrop"}, {"dropout", "embd_pdrop"},     {"attention_dropout", "attn_pdrop"}};

Architecture read_gpt2(const io::KeyReader& options, const Observer& /*observer*/) {
  ModelConfig config{.vocab_size = options["vocab_size"].count(50257),
                     .width = options["n_embd"].count(768),
                     .layers = options["n_layer"].count(12),
                     .heads = options["n_head"].count(12),
                     .max_length = options["n_positions"].count(1024)};
  config.ffn = options["n_inner"].count(4 * config.width);
  split_into_heads(config, options.source());
  // reorder_and_upcast_attn asks for scores in f32, as they always are here.
  options.pass_over({"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "reorder_and_upcast_attn",
                     "summary_activation", "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                     "summary_use_proj"});
  const ResidualSpec residual{{NormKind::layer, options["layer_norm_epsilon"].positive(1e-5)}};
  const AttentionSpec attention{
      .qkv_bias = true,
      .scale = options["scale_attn_weights"].flag(true) ? std::nullopt : std::optional(1.0),
      .output_bias = true};
  const FeedForwardSpec ffn{.activation = activation_of(options["activation_function"], "gelu_new"),
                            .bias = true};
  std::vector<LayerSpec> layers(config.layers, {attention, residual, ffn, residual});
  const bool scales_by_depth = options["scale_attn_by_inverse_layer_idx"].flag(false);
  for (int64_t layer = 0; scales_by_depth && layer < config.layers; ++layer)
    layers[layer].attention.scale =
        attention.scale.value_or(1 / std::sqrt(config.head_dim)) / static_cast<double>(layer + 1);
  return {.config = config,
          .names = &gpt2_names,
          .classes = {"GPT2", "LMHeadModel"},
          .norm = residual.norm,
          .embedding = {.positions = AbsolutePositions::learned},
          .layers = std::move(layers),
          .head = {.tied = options["tie_word_embeddings"].flag(true)}};
}

}  // namespace

constinit const Family gpt2_family{"gpt2", read_gpt2, gpt2_keys};

}  // namespace grille

#include "grille/mask/masks.h"
#include "model/families.h"

namespace grille {
namespace {

const TensorNames bloom_names{.root = "transformer.",
                              .token_embedding = "word_embeddings",
                              .embedding_norm = "word_embeddings_layernorm",
                              .layers = "h.",
                              .attention_norm = "input_layernorm",
                              .fused = "self_attention.query_key_value",
                              .fused_by_head = true,
                              .attention_out = "self_attention.dense",
                              .ffn_norm = "post_attention_layernorm",
                              .up = "mlp.dense_h_to_4h",
                              .down = "mlp.dense_4h_to_h",
                              .final_norm = "ln_f"};

constexpr Spelling bloom_keys[] = {{"width", "hidden_size"},      {"layers", "n_layer"},
                                   {"heads", "n_head"},           {"max_length", "seq_length"},
                                   {"dropout", "hidden_dropout"}, {"attention_dropout", "attention_dropout"}};

}  // namespace

constinit const std::span<const Spelling> bloom_spellings = bloom_keys;

// The published checkpoints spell several sizes in two ways.
Architecture read_bloom(ConfigReader& options, const std::string& family) {
  ModelConfig config{.family = family,
                     .vocab_size = options.count("vocab_size", 250880),
                     .width = options.count("n_embed", options.count("hidden_size", 64)),
                     .layers = options.count("num_hidden_layers", options.count("n_layer", 2)),
                     .heads = options.count("num_attention_heads", options.count("n_head", 8)),
                     .max_length = options.count("seq_length", 2048)};
  config.ffn = 4 * config.width;
  split_into_heads(config, options.file());
  config.masks.assign(config.layers, masks::causal());
  if (options.flag("apply_residual_connection_post_layernorm", false))
    options.refuse("apply_residual_connection_post_layernorm");
  // With slow_but_exact and several shards, transformers leaves out two biases.
  if (options.flag("slow_but_exact", false) && options.count("pretraining_tp", 1) > 1)
    options.refuse("slow_but_exact");
  options.pass_over({"hidden_dropout", "attention_dropout", "pretraining_tp", "attention_softmax_in_fp32",
                     "bias_dropout_fusion", "masked_softmax_fusion", "offset_alibi", "skip_bias_add",
                     "skip_bias_add_qkv"});
  return {.config = config,
          .names = &bloom_names,
          .class_prefix = "Bloom",
          .positions = PositionKind::alibi,
          .embedding_norm = true,
          .norm = NormKind::layer,
          .epsilon = options.number("layer_norm_epsilon", 1e-5),
          .qkv_bias = true,
          .output_bias = true,
          .activation = Activation::gelu_tanh,
          .ffn_bias = true,
          .tied = options.flag("tie_word_embeddings", true)};
}

}  // namespace grille

#include "model/families/families.h"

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

constexpr ConfigKey bloom_keys[] = {
    {"width", "hidden_size"},     {"layers", "n_layer"},         {"heads", "n_head"},
    {"max_length", "seq_length"}, {"dropout", "hidden_dropout"}, {"attention_dropout", "attention_dropout"}};

// The published checkpoints spell several sizes in two ways.
Architecture read_bloom(const io::KeyReader& options, const Observer& /*observer*/) {
  ModelConfig config{.vocab_size = options["vocab_size"].count(250880),
                     .width = options["n_embed"].count(options["hidden_size"].count(64)),
                     .layers = options["num_hidden_layers"].count(options["n_layer"].count(2)),
                     .heads = options["num_attention_heads"].count(options["n_head"].count(8)),
                     .max_length = options["seq_length"].count(2048)};
  config.ffn = 4 * config.width;
  split_into_heads(config, options.source());
  if (options["apply_residual_connection_post_layernorm"].flag(false))
    options["apply_residual_connection_post_layernorm"].refuse_value();
  // With slow_but_exact and several shards, transformers leaves out two biases.
  if (options["slow_but_exact"].flag(false) && options["pretraining_tp"].count(1) > 1)
    options["slow_but_exact"].refuse_value();
  options.pass_over({"hidden_dropout", "attention_dropout", "pretraining_tp", "attention_softmax_in_fp32",
                     "bias_dropout_fusion", "masked_softmax_fusion", "offset_alibi", "skip_bias_add",
                     "skip_bias_add_qkv"});
  const ResidualSpec residual{{NormKind::layer, options["layer_norm_epsilon"].positive(1e-5)}};
  const AttentionSpec attention{.positions = RelativePositions::alibi, .qkv_bias = true, .output_bias = true};
  const FeedForwardSpec ffn{.activation = Activation::gelu_tanh, .bias = true};
  return {.config = config,
          .names = &bloom_names,
          .classes = {"Bloom"},
          .norm = residual.norm,
          .embedding = {.has_norm = true},
          .layers = std::vector(config.layers, LayerSpec{attention, residual, ffn, residual}),
          .head = {.tied = options["tie_word_embeddings"].flag(true)}};
}

}  // namespace

constinit const Family bloom_family{"bloom", read_bloom, bloom_keys};

}  // namespace grille

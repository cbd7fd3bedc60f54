// Gemma 2, and Gemma 3's text model.

#include <cmath>

#include "model/families/families.h"

namespace grille {
namespace {

// A norm multiplies by 1 + weight.
template <int offset>
void shift_gains(io::TensorMap& tensors, const ModelConfig& /*config*/) {
  for (auto& [name, tensor] : tensors) {
    if (!name.ends_with("norm.weight")) continue;
    tensor = tensor.to_f32().clone();
    for (float& gain : tensor.floats()) gain += offset;
  }
}

const TensorNames gemma_names{.root = "model.",
                              .token_embedding = "embed_tokens",
                              .layers = "layers.",
                              .attention_norm = "input_layernorm",
                              .query = "self_attn.q_proj",
                              .key = "self_attn.k_proj",
                              .value = "self_attn.v_proj",
                              .query_norm = "self_attn.q_norm",
                              .key_norm = "self_attn.k_norm",
                              .attention_out = "self_attn.o_proj",
                              .attention_out_norm = "post_attention_layernorm",
                              .ffn_norm = "pre_feedforward_layernorm",
                              .up = "mlp.up_proj",
                              .down = "mlp.down_proj",
                              .ffn_out_norm = "post_feedforward_layernorm",
                              .final_norm = "norm",
                              .from_stored = shift_gains<1>,
                              .to_stored = shift_gains<-1>};

/// 0 for none, which null asks for.
float softcap_of(const io::KeyReader& cap, double usual) {
  return static_cast<float>(cap.is_absent() ? usual : cap.positive(0));
}

/// Gemma 3's, for one type of layer. The older rope_scaling applies to the global ones alone.
std::vector<float> gemma3_rope(const io::KeyReader& options, bool slides, const ModelConfig& config) {
  const double theta =
      slides ? options["rope_local_base_freq"].positive(1e4) : options["rope_theta"].positive(1e6);
  return rope_of_layer_type(options, slides, !slides, theta, config);
}

Architecture read_gemma(const io::KeyReader& options, const Observer& observer) {
  const bool gemma3 = options["model_type"].text() == "gemma3_text";
  const ModelConfig config{.vocab_size = options["vocab_size"].count(gemma3 ? 262208 : 256000),
                           .width = options["hidden_size"].count(2304),
                           .layers = options["num_hidden_layers"].count(26),
                           .heads = options["num_attention_heads"].count(8),
                           .kv_heads = options["num_key_value_heads"].count(4),
                           .head_dim = options["head_dim"].count(256),
                           .ffn = options["intermediate_size"].count(9216),
                           .max_length = options["max_position_embeddings"].count(gemma3 ? 131072 : 8192)};
  check_sizes(config, options.source());
  const bool sees_ahead = options["use_bidirectional_attention"].flag(false);
  if (sees_ahead && !gemma3) options["use_bidirectional_attention"].refuse_value();
  // Published configs repeat the activation and the window under names that transformers does not read.
  options.pass_over({"attention_dropout", "cache_implementation", "hidden_act", "sliding_window_size"});

  const bool bias = options["attention_bias"].flag(false);
  AttentionSpec global{
      .mask = sees_ahead ? masks::full() : masks::causal(),
      .positions = RelativePositions::rope,
      .rope_frequencies = gemma3 ? gemma3_rope(options, false, config) : read_rope(options, config),
      .qkv_bias = bias,
      .qk_norm = gemma3,
      .scale = 1 / std::sqrt(options["query_pre_attn_scalar"].positive(256)),
      .output_bias = bias};
  const float softcap = softcap_of(options["attn_logit_softcapping"], gemma3 ? 0 : 50);
  if (softcap != 0 && !gemma3) global.softcap = softcap;
  if (softcap != 0 && gemma3)
    observer.warn(options.source() + ": Gemma 3 does not apply attn_logit_softcapping, as in transformers.");
  AttentionSpec local = global;
  const int64_t window = options["sliding_window"].count(4096);
  local.mask = sees_ahead ? masks::band(window / 2, window / 2) : masks::window(window);
  if (gemma3) local.rope_frequencies = gemma3_rope(options, true, config);
  if (gemma3 && options["rope_parameters"].is_given()) refuse_unread(options["rope_parameters"]);

  const ResidualSpec residual{{NormKind::rms, options["rms_norm_eps"].positive(1e-6)}, NormPlace::around};
  const FeedForwardSpec ffn{activation_of(options["hidden_activation"], "gelu_pytorch_tanh"), true};
  const int64_t period = gemma3 ? options["sliding_window_pattern"].count(6) : 2;
  std::vector<LayerSpec> layers;
  for (const bool slides :
       sliding_layers(options, config.layers, [&](int64_t layer) { return (layer + 1) % period != 0; }))
    layers.push_back({slides ? local : global, residual, ffn, residual});
  return {.config = config,
          .names = &gemma_names,
          .classes = {.prefix = gemma3 ? "Gemma3" : "Gemma2", .infix = gemma3 ? "Text" : ""},
          .norm = residual.norm,
          .embedding = {.scale = std::sqrt(static_cast<float>(config.width))},
          .layers = std::move(layers),
          .head = {.tied = options["tie_word_embeddings"].flag(true),
                   .softcap = softcap_of(options["final_logit_softcapping"], gemma3 ? 0 : 30)}};
}

}  // namespace

constinit const Family gemma_family{"gemma2 gemma3_text", read_gemma};

}  // namespace grille

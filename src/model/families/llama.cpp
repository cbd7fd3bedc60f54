#include "model/families/families.h"

namespace grille {
namespace {

const TensorNames llama_names{.root = "model.",
                              .token_embedding = "embed_tokens",
                              .layers = "layers.",
                              .attention_norm = "input_layernorm",
                              .query = "self_attn.q_proj",
                              .key = "self_attn.k_proj",
                              .value = "self_attn.v_proj",
                              .query_norm = "self_attn.q_norm",
                              .key_norm = "self_attn.k_norm",
                              .attention_out = "self_attn.o_proj",
                              .ffn_norm = "post_attention_layernorm",
                              .up = "mlp.up_proj",
                              .down = "mlp.down_proj",
                              .final_norm = "norm",
                              .buffers = {"rotary_emb.inv_freq"}};

constexpr ConfigKey llama_keys[] = {{"width", "hidden_size"},
                                    {"layers", "num_hidden_layers"},
                                    {"heads", "num_attention_heads"},
                                    {"kv_heads", "num_key_value_heads"},
                                    {"head_dim", "head_dim"},
                                    {"ffn", "intermediate_size"},
                                    {"max_length", "max_position_embeddings"},
                                    {"activation", "hidden_act"},
                                    {"rope_theta", "rope_theta"},
                                    {"bias", "attention_bias"},
                                    {"bias", "mlp_bias"},
                                    {"attention_dropout", "attention_dropout"}};

// Mistral slides in every layer, Qwen from max_window_layers on, and layer_types overrides both.
void add_windows(const io::KeyReader& options, bool qwen, std::vector<LayerSpec>& layers) {
  const int64_t first = qwen ? options["max_window_layers"].count(28, 0) : 0;
  const io::KeyReader size = options["sliding_window"];
  const bool has_window =
      (!qwen || options["use_sliding_window"].flag(false)) && (size.is_absent() || !size.is_null());
  const std::vector<bool> slides = sliding_layers(
      options, std::ssize(layers), [&](int64_t layer) { return has_window && layer >= first; });
  const Mask window = masks::window(has_window ? size.count(4096) : 1);
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (slides[layer] && !has_window)
      options["layer_types"].refuse_value("sliding_attention needs a sliding_window in use.");
    if (slides[layer]) layers[layer].attention.mask = window;
  }
}

Architecture read_llama(const io::KeyReader& options, const Observer& /*observer*/) {
  const std::string family(options["model_type"].text());
  const bool llama = family == "llama";
  const bool mistral = family == "mistral";
  const bool qwen3 = family == "qwen3";
  ModelConfig config{.vocab_size = options["vocab_size"].count(),
                     .width = options["hidden_size"].count(),
                     .layers = options["num_hidden_layers"].count(),
                     .heads = options["num_attention_heads"].count(),
                     .ffn = options["intermediate_size"].count(),
                     .max_length = options["max_position_embeddings"].count(llama     ? 2048
                                                                            : mistral ? 131072
                                                                                      : 32768)};
  const io::KeyReader kv_heads = options["num_key_value_heads"];
  config.kv_heads = kv_heads.count(llama || !kv_heads.is_absent() ? config.heads : mistral ? 8 : 32);
  config.head_dim = options["head_dim"].count(qwen3 ? 128 : config.width / config.heads);
  check_sizes(config, options.source());
  options.pass_over({"attention_dropout", "pretraining_tp", "is_llama_config"});
  const bool attention_bias = (llama || qwen3) && options["attention_bias"].flag(false);
  const ResidualSpec residual{{NormKind::rms, options["rms_norm_eps"].positive(1e-6)}};
  const AttentionSpec attention{.positions = RelativePositions::rope,
                                .rope_frequencies = read_rope(options, config),
                                .qkv_bias = attention_bias || family == "qwen2",
                                .qk_norm = qwen3,
                                .output_bias = attention_bias};
  const FeedForwardSpec ffn{.activation = activation_of(options["hidden_act"], "silu"),
                            .gated = true,
                            .bias = llama && options["mlp_bias"].flag(false)};
  std::vector<LayerSpec> layers(config.layers, {attention, residual, ffn, residual});
  if (!llama) add_windows(options, !mistral, layers);
  return {.config = config,
          .names = &llama_names,
          .classes = {llama     ? "Llama"
                      : mistral ? "Mistral"
                      : qwen3   ? "Qwen3"
                                : "Qwen2"},
          .norm = residual.norm,
          .layers = std::move(layers),
          .head = {.tied = options["tie_word_embeddings"].flag(false)}};
}

}  // namespace

constinit const Family llama_family{"llama mistral qwen2 qwen3", read_llama, llama_keys};

}  // namespace grille

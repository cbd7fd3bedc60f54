#include <array>

#include "core/fail.h"
#include "grille/mask/masks.h"
#include "model/families.h"
#include "model/rope.h"

namespace grille {
namespace {

struct Variant {
  bool qkv_bias = false;
  bool output_bias = false;
  bool ffn_bias = false;
  bool head_norms = false;
  bool tied = false;
  double epsilon = 0;
};

// Mistral slides in every layer, Qwen from max_window_layers on, and layer_types overrides both.
std::vector<Mask> read_masks(ConfigReader& options, const ModelConfig& config) {
  std::vector<Mask> result(config.layers, masks::causal());
  if (config.family == "llama") return result;
  const bool qwen = config.family != "mistral";
  const int64_t first_sliding = qwen ? options.count("max_window_layers", 28, 0) : 0;
  options.pass_over({"sliding_window"});
  const bool slides =
      (!qwen || options.flag("use_sliding_window", false)) && !options.is_null("sliding_window");
  const std::vector<std::string> types = options.texts("layer_types");
  if (!types.empty() && std::ssize(types) != config.layers) {
    fail("{}: layer_types has {} entries for {} layers.", options.file(), types.size(), config.layers);
  }
  const Mask window = masks::window(slides ? options.count("sliding_window", 4096) : 1);
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    if (types.empty() ? !slides || layer < first_sliding : types[layer] == "full_attention") continue;
    if (!types.empty() && (types[layer] != "sliding_attention" || !slides)) {
      options.refuse("layer_types",
                     "A layer is full_attention, or sliding_attention with a sliding_window in use.");
    }
    result[layer] = window;
  }
  return result;
}

Layer read_llama_layer(WeightReader& weights, const std::string& name, const ModelConfig& config,
                       const Variant& variant) {
  const int64_t width = config.width;
  const int64_t query_width = config.heads * config.head_dim;
  const int64_t key_width = config.kv_heads * config.head_dim;
  const auto norm = [&](const char* part, int64_t size) {
    return weights.norm(name + part, NormKind::rms, size, variant.epsilon);
  };
  Layer layer{
      .attention_norm = norm("input_layernorm", width),
      .query = Linear(weights.linear(name + "self_attn.q_proj", query_width, width, variant.qkv_bias)),
      .key_value =
          Linear(std::array{weights.linear(name + "self_attn.k_proj", key_width, width, variant.qkv_bias),
                            weights.linear(name + "self_attn.v_proj", key_width, width, variant.qkv_bias)}),
      .attention_out =
          Linear(weights.linear(name + "self_attn.o_proj", width, query_width, variant.output_bias)),
      .ffn_norm = norm("post_attention_layernorm", width),
      .up = Linear(std::array{weights.linear(name + "mlp.gate_proj", config.ffn, width, variant.ffn_bias),
                              weights.linear(name + "mlp.up_proj", config.ffn, width, variant.ffn_bias)}),
      .down = Linear(weights.linear(name + "mlp.down_proj", width, config.ffn, variant.ffn_bias)),
  };
  if (variant.head_norms) {
    layer.query_norm = norm("self_attn.q_norm", config.head_dim);
    layer.key_norm = norm("self_attn.k_norm", config.head_dim);
  }
  return layer;
}

}  // namespace

// Where an option is absent, its value is that of transformers' class for the family.
ReadWeights read_llama(ConfigReader& options, const std::string& family) {
  const bool llama = family == "llama";
  const bool mistral = family == "mistral";
  const bool qwen3 = family == "qwen3";
  Network network{.activation = options.activation("hidden_act", "silu"), .gated = true};
  ModelConfig& config = network.config;
  config = {.family = family,
            .vocab_size = options.count("vocab_size"),
            .width = options.count("hidden_size"),
            .layers = options.count("num_hidden_layers"),
            .heads = options.count("num_attention_heads"),
            .ffn = options.count("intermediate_size"),
            .max_length = options.count("max_position_embeddings", llama     ? 2048
                                                                   : mistral ? 131072
                                                                             : 32768)};
  const bool ungrouped = llama || options.is_null("num_key_value_heads");
  config.kv_heads = options.count("num_key_value_heads", ungrouped ? config.heads : mistral ? 8 : 32);
  config.head_dim = options.count("head_dim", qwen3 ? 128 : config.width / config.heads);
  check_sizes(config, options.file());
  config.masks = read_masks(options, config);
  network.rope_frequencies = read_rope(options, config.head_dim, config.max_length);

  const bool attention_bias = (llama || qwen3) && options.flag("attention_bias", false);
  const Variant variant{.qkv_bias = attention_bias || family == "qwen2",
                        .output_bias = attention_bias,
                        .ffn_bias = llama && options.flag("mlp_bias", false),
                        .head_norms = qwen3,
                        .tied = options.flag("tie_word_embeddings", false),
                        .epsilon = options.number("rms_norm_eps", 1e-6)};
  options.pass_over({"attention_dropout", "pretraining_tp", "is_llama_config"});

  return [network, variant](WeightReader& weights) mutable {
    const ModelConfig& shape = network.config;
    const std::string root = weights.has("norm.weight") ? "" : "model.";
    std::tie(network.token_embedding, network.head) = weights.embedding_and_head(
        root + "embed_tokens.weight", "lm_head.weight", {shape.vocab_size, shape.width}, variant.tied);
    for (int64_t layer = 0; layer < shape.layers; ++layer) {
      network.layers.push_back(
          read_llama_layer(weights, fmt::format("{}layers.{}.", root, layer), shape, variant));
    }
    network.final_norm = weights.norm(root + "norm", NormKind::rms, shape.width, variant.epsilon);
    weights.pass_over("rotary_emb.inv_freq");
    return network;
  };
}

}  // namespace grille

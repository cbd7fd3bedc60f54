#include <array>
#include <cmath>

#include "core/fail.h"
#include "grille/mask/masks.h"
#include "model/families.h"

namespace grille {
namespace {

Layer read_gpt2_layer(WeightReader& weights, const std::string& name, const ModelConfig& config,
                      double epsilon) {
  const int64_t width = config.width;
  // GPT-2 stores its weights as [inputs, outputs].
  const auto linear = [&](const char* part, int64_t inputs, int64_t outputs) {
    return Linear::Part{.weight = weights.take(name + part + ".weight", {inputs, outputs}),
                        .bias = weights.take(name + part + ".bias", {outputs}),
                        .transposed = true};
  };
  const Linear::Part qkv = linear("attn.c_attn", width, 3 * width);
  const auto third = [&](int64_t share) { return Linear::Part{qkv.weight, qkv.bias, true, share, 3}; };
  return {
      .attention_norm = weights.norm(name + "ln_1", NormKind::layer, width, epsilon),
      .query = Linear(third(0)),
      .key_value = Linear(std::array{third(1), third(2)}),
      .attention_out = Linear(linear("attn.c_proj", width, width)),
      .ffn_norm = weights.norm(name + "ln_2", NormKind::layer, width, epsilon),
      .up = Linear(linear("mlp.c_fc", width, config.ffn)),
      .down = Linear(linear("mlp.c_proj", config.ffn, width)),
  };
}

}  // namespace

ReadWeights read_gpt2(ConfigReader& options, const std::string& family) {
  Network network{.activation = options.activation("activation_function", "gelu_new")};
  ModelConfig& config = network.config;
  config = {.family = family,
            .vocab_size = options.count("vocab_size", 50257),
            .width = options.count("n_embd", 768),
            .layers = options.count("n_layer", 12),
            .heads = options.count("n_head", 12),
            .max_length = options.count("n_positions", 1024),
            .learned_positions = true};
  if (config.width % config.heads != 0) {
    fail("{}: n_embd is {}, which n_head = {} does not divide.", options.file(), config.width, config.heads);
  }
  config.kv_heads = config.heads;
  config.head_dim = config.width / config.heads;
  config.ffn = options.count("n_inner", 4 * config.width);
  check_sizes(config, options.file());
  config.masks.assign(config.layers, masks::causal());

  const double epsilon = options.number("layer_norm_epsilon", 1e-5);
  const bool tied = options.flag("tie_word_embeddings", true);
  const double scale = options.flag("scale_attn_weights", true) ? 1 / std::sqrt(config.head_dim) : 1;
  const bool scale_by_depth = options.flag("scale_attn_by_inverse_layer_idx", false);
  // reorder_and_upcast_attn asks for scores in f32, as they always are here.
  options.pass_over({"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "reorder_and_upcast_attn",
                     "summary_activation", "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                     "summary_use_proj"});

  return [=](WeightReader& weights) mutable {
    const ModelConfig& shape = network.config;
    const std::string root = weights.has("ln_f.weight") ? "" : "transformer.";
    std::tie(network.token_embedding, network.head) = weights.embedding_and_head(
        root + "wte.weight", "lm_head.weight", {shape.vocab_size, shape.width}, tied);
    network.position_embedding = Linear(weights.linear(root + "wpe", shape.max_length, shape.width));
    for (int64_t index = 0; index < shape.layers; ++index) {
      Layer& layer = network.layers.emplace_back(
          read_gpt2_layer(weights, fmt::format("{}h.{}.", root, index), shape, epsilon));
      layer.scale = static_cast<float>(scale_by_depth ? scale / static_cast<double>(index + 1) : scale);
    }
    network.final_norm = weights.norm(root + "ln_f", NormKind::layer, shape.width, epsilon);
    weights.pass_over(".attn.bias");
    weights.pass_over(".attn.masked_bias");
    return network;
  };
}

}  // namespace grille

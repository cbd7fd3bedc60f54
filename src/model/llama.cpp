#include "core/fail.h"
#include "grille/mask/masks.h"
#include "model/families.h"
#include "model/rope.h"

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

constexpr Spelling llama_keys[] = {{"width", "hidden_size"},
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

}  // namespace

constinit const std::span<const Spelling> llama_spellings = llama_keys;

// Where an option is absent, its value is that of transformers' class for the family.
Architecture read_llama(ConfigReader& options, const std::string& family) {
  const bool llama = family == "llama";
  const bool mistral = family == "mistral";
  const bool qwen3 = family == "qwen3";
  ModelConfig config{.family = family,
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
  options.pass_over({"attention_dropout", "pretraining_tp", "is_llama_config"});
  const bool attention_bias = (llama || qwen3) && options.flag("attention_bias", false);
  return {.config = config,
          .names = &llama_names,
          .class_prefix = llama     ? "Llama"
                          : mistral ? "Mistral"
                          : qwen3   ? "Qwen3"
                                    : "Qwen2",
          .positions = PositionKind::rope,
          .rope_frequencies = read_rope(options, config.head_dim, config.max_length),
          .norm = NormKind::rms,
          .epsilon = options.number("rms_norm_eps", 1e-6),
          .qkv_bias = attention_bias || family == "qwen2",
          .head_norms = qwen3,
          .output_bias = attention_bias,
          .activation = options.activation("hidden_act", "silu"),
          .gated = true,
          .ffn_bias = llama && options.flag("mlp_bias", false),
          .tied = options.flag("tie_word_embeddings", false)};
}

}  // namespace grille

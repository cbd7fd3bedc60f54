#include <algorithm>

#include "grille/mask/masks.h"
#include "model/families.h"

namespace grille {
namespace {

/// For the tensors that XLNet stores with no ".weight", and with their heads on an axis of their own: that
/// shape, and the same as a matrix.
std::optional<std::pair<Shape, Shape>> xlnet_shapes(std::string_view name, const ModelConfig& config) {
  const int64_t all = config.heads * config.head_dim;
  const auto is_one = [&](std::initializer_list<std::string_view> ends) {
    return std::ranges::any_of(ends, [&](auto end) { return name.ends_with(end); });
  };
  if (is_one({"attn.q", "attn.k", "attn.v", "attn.o", "attn.r"}))
    return {{{config.width, config.heads, config.head_dim}, {config.width, all}}};
  if (is_one({"r_w_bias", "r_r_bias", "r_s_bias"})) return {{{config.heads, config.head_dim}, {1, all}}};
  if (is_one({"seg_embed"})) return {{{2, config.heads, config.head_dim}, {2, all}}};
  if (is_one({"mask_emb"})) return {{{1, 1, config.width}, {1, config.width}}};
  return std::nullopt;
}

template <bool to_stored>
void convert_xlnet(io::TensorMap& tensors, const ModelConfig& config) {
  io::TensorMap converted;
  for (auto& [name, tensor] : tensors) {
    const std::string stored = to_stored ? name.substr(0, name.rfind(".weight")) : name;
    const auto shapes = xlnet_shapes(stored, config);
    if (!shapes) {
      converted[name] = std::move(tensor);
      continue;
    }
    const bool fits = tensor.shape() == (to_stored ? shapes->second : shapes->first);
    converted[to_stored ? stored : name + ".weight"] =
        fits ? tensor.reshaped(to_stored ? shapes->first : shapes->second) : tensor;
  }
  tensors = std::move(converted);
}

const TensorNames xlnet_names{.root = "transformer.",
                              .token_embedding = "word_embedding",
                              .layers = "layer.",
                              .attention_norm = "rel_attn.layer_norm",
                              .query = "rel_attn.q",
                              .key = "rel_attn.k",
                              .value = "rel_attn.v",
                              .attention_out = "rel_attn.o",
                              .ffn_norm = "ff.layer_norm",
                              .up = "ff.layer_1",
                              .down = "ff.layer_2",
                              .final_norm = "layer_norm",
                              .head = {"lm_loss", "lm_loss.bias"},
                              .qkv_transposed = true,
                              .from_stored = convert_xlnet<false>,
                              .to_stored = convert_xlnet<true>};

constexpr Spelling xlnet_keys[] = {
    {"width", "d_model"}, {"layers", "n_layer"},           {"heads", "n_head"},
    {"ffn", "d_inner"},   {"activation", "ff_activation"}, {"dropout", "dropout"}};

}  // namespace

constinit const std::span<const Spelling> xlnet_spellings = xlnet_keys;

Architecture read_xlnet(ConfigReader& options, const std::string& family) {
  ModelConfig config{.family = family,
                     .vocab_size = options.count("vocab_size", 32000),
                     .width = options.count("d_model", 1024),
                     .layers = options.count("n_layer", 24),
                     .heads = options.count("n_head", 16),
                     .ffn = options.count("d_inner", 4096),
                     .max_length = 512,  // that the published models learned on; it has no limit
                     .predicts = Predicts::permutation,
                     .segments = INT32_MAX};
  split_into_heads(config, options.file());
  config.masks.assign(config.layers, masks::full());
  if (options.count("d_head", config.head_dim) != config.head_dim) options.refuse("d_head");
  if (options.text("attn_type", "bi") != "bi")
    options.refuse("attn_type", "Run it under the mask causal instead.");
  if (options.flag("bi_data", false)) options.refuse("bi_data");
  if (config.width % 2 != 0) options.refuse("d_model", "It must be even.");
  // How much memory to keep is the caller's choice, and same_length only applies to attn_type = "uni".
  options.pass_over({"dropout", "mem_len", "same_length", "untie_r", "use_mems_eval", "use_mems_train",
                     "start_n_top", "end_n_top", "summary_type", "summary_use_proj", "summary_activation",
                     "summary_last_dropout"});
  return {.config = config,
          .names = &xlnet_names,
          .class_prefix = "XLNet",
          .class_suffix = "LMHeadModel",
          .positions = PositionKind::relative,
          .farthest_distance = std::max<int64_t>(0, options.count("clamp_len", 0, -1)),
          .remembers_part = options.count("reuse_len", 0, 0) > 0,
          .norm = NormKind::layer,
          .norm_after = true,
          .epsilon = options.number("layer_norm_eps", 1e-12),
          .activation = options.activation("ff_activation", "gelu"),
          .ffn_bias = true,
          .tied = options.flag("tie_word_embeddings", true)};
}

}  // namespace grille

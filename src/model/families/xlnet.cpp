#include <algorithm>

#include "model/families/families.h"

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

const TensorNames xlnet_names{
    .root = "transformer.",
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
    .classifier = {.output = "logits_proj", .transform = "sequence_summary.summary"},
    .qkv_transposed = true,
    .from_stored = convert_xlnet<false>,
    .to_stored = convert_xlnet<true>};

constexpr ConfigKey xlnet_keys[] = {
    {"width", "d_model"}, {"layers", "n_layer"},           {"heads", "n_head"},
    {"ffn", "d_inner"},   {"activation", "ff_activation"}, {"dropout", "dropout"}};

Architecture read_xlnet(const io::KeyReader& options, const Observer& /*observer*/) {
  ModelConfig config{.vocab_size = options["vocab_size"].count(32000),
                     .width = options["d_model"].count(1024),
                     .layers = options["n_layer"].count(24),
                     .heads = options["n_head"].count(16),
                     .ffn = options["d_inner"].count(4096),
                     .max_length = 512,  // that the published models learned on; it has no limit
                     .predicts = Predicts::permutation,
                     .segments = INT32_MAX};
  split_into_heads(config, options.source());
  if (options["d_head"].count(config.head_dim) != config.head_dim) options["d_head"].refuse_value();
  if (options["attn_type"].text("bi") != "bi")
    options["attn_type"].refuse_value("Run it under the mask causal instead.");
  if (options["bi_data"].flag(false)) options["bi_data"].refuse_value();
  if (config.width % 2 != 0) options["d_model"].refuse_value("It must be even.");
  // How much memory to keep is the caller's choice, and same_length only applies to attn_type = "uni".
  options.pass_over({"dropout", "mem_len", "same_length", "untie_r", "use_mems_eval", "use_mems_train",
                     "start_n_top", "end_n_top", "summary_type", "summary_use_proj", "summary_activation",
                     "summary_last_dropout"});
  const bool has_usual_summary = options["summary_type"].text("last") == "last" &&
                                 options["summary_use_proj"].flag(true) &&
                                 options["summary_activation"].text("tanh") == "tanh";
  const ResidualSpec residual{{NormKind::layer, options["layer_norm_eps"].positive(1e-12)}, NormPlace::after};
  const AttentionSpec attention{.mask = masks::full(),
                                .positions = RelativePositions::transformer_xl,
                                .farthest_distance = std::max<int64_t>(0, options["clamp_len"].count(0, -1))};
  const FeedForwardSpec ffn{.activation = activation_of(options["ff_activation"], "gelu"), .bias = true};
  return {.config = config,
          .names = &xlnet_names,
          .classes = {"XLNet", "LMHeadModel"},
          .norm = residual.norm,
          .layers = std::vector(config.layers, LayerSpec{attention, residual, ffn, residual}),
          .head = {.tied = options["tie_word_embeddings"].flag(true)},
          .classifier = has_usual_summary ? std::optional(ClassifierSpec{Pooling::last}) : std::nullopt,
          .remembers_part = options["reuse_len"].count(0, 0) > 0};
}

}  // namespace

constinit const Family xlnet_family{"xlnet", read_xlnet, xlnet_keys};

}  // namespace grille

#include <algorithm>

#include "core/fail.h"
#include "grille/mask/parse.h"
#include "mask/placement.h"
#include "model/families.h"
#include "model/rope.h"

namespace grille {
namespace {

void change_sizes(Architecture& model, ConfigReader& changes) {
  ModelConfig& config = model.config;
  config.kv_heads = changes.count("kv_heads", config.kv_heads);
  config.head_dim = changes.count("head_dim", config.head_dim);
  config.ffn = changes.count("ffn", config.ffn, 0);
  config.max_length = changes.count("max_length", config.max_length);
  config.prefix_tokens = changes.count("prefix_tokens", 0, 0);
  check_sizes(config, changes.file());
}

void change_block(Architecture& model, ConfigReader& changes) {
  if (changes.has("norm")) {
    constexpr std::optional<NormKind> kinds[] = {NormKind::rms, NormKind::layer, std::nullopt};
    model.norm = kinds[changes.choice("norm", {"rms", "layer", "none"})];
  }
  if (changes.has("norm_place")) model.norm_after = changes.choice("norm_place", {"before", "after"}) == 1;
  if (changes.has("activation")) model.activation = changes.activation("activation", {});
  if (changes.has("bias")) model.qkv_bias = model.output_bias = model.ffn_bias = changes.flag("bias", false);
  model.gated = changes.flag("gated", model.gated);
  model.residual = changes.flag("residual", true);
  model.attention_output = changes.flag("attention_output", true);
  const ModelConfig& config = model.config;
  if (!model.attention_output && config.heads * config.head_dim != config.width) {
    fail("{}: without an attention_output, {} heads of {} must make up the width of {}.", changes.file(),
         config.heads, config.head_dim, config.width);
  }
}

void change_positions(Architecture& model, ConfigReader& changes) {
  if (changes.has("positions")) {
    model.positions = static_cast<PositionKind>(
        changes.choice("positions", {"none", "learned", "sinusoidal", "rope", "alibi", "t5"}));
  }
  model.config.bounded = model.positions == PositionKind::learned;
  if (model.config.family == "xlnet" && model.positions != PositionKind::relative) model.config.segments = 0;
  if (model.positions == PositionKind::relative && model.config.kv_heads != model.config.heads)
    fail("{}: XLNet's relative positions take no grouped heads.", changes.file());
  model.t5_bidirectional = changes.flag("t5_bidirectional", false);
  const int64_t head_dim = model.config.head_dim;
  if (model.positions != PositionKind::rope) return model.rope_frequencies.clear();
  if (head_dim % 2 != 0)
    fail("{}: RoPE turns pairs, so head_dim must be even, not {}.", changes.file(), head_dim);
  if (changes.has("rope_theta") || 2 * std::ssize(model.rope_frequencies) != head_dim)
    model.rope_frequencies = rope_frequencies(changes.number("rope_theta", 10000), head_dim);
}

// A mask with data lies over the start of a text, which can be no longer.
void change_masks(ModelConfig& config, ConfigReader& changes) {
  std::vector<Mask> own;
  for (const std::string& text : changes.texts("masks")) {
    Mask mask = parse_mask(text);
    if (mask.renumbers()) fail("{}: a model's own mask can have no documents or padding.", changes.file());
    mask.check({.keys = mask.length().value_or(0), .heads = config.heads});
    if (const std::optional<int64_t> length = mask.length()) {
      config.max_length = std::min(config.max_length, *length);
      config.bounded = true;
      mask = masks::placed(mask, 0, *length);
    }
    const auto twin = std::ranges::find(own, mask);
    own.push_back(twin == own.end() ? mask : Mask(*twin));
  }
  if (std::ssize(own) > config.layers)
    fail("{}: there are {} masks for {} layers.", changes.file(), own.size(), config.layers);
  for (int64_t layer = 0; layer < config.layers && !own.empty(); ++layer)
    config.masks[layer] = own[layer % own.size()];
}

}  // namespace

void apply_changes(Architecture& model, ConfigReader& changes) {
  change_sizes(model, changes);
  change_block(model, changes);
  change_positions(model, changes);
  change_masks(model.config, changes);
  model.horizon = changes.count("horizon", 0);
  model.gamma = changes.numbers("gamma");
  model.sinks = changes.flag("sinks", false);
  model.urpe_reach = changes.count("urpe_reach", 0);
  model.config.counts_in_cache =
      (model.positions == PositionKind::rope || model.positions == PositionKind::alibi) &&
      model.horizon == 0 && model.urpe_reach == 0;
  if (changes.has("objective"))
    model.config.predicts =
        static_cast<Predicts>(changes.choice("objective", {"next_token", "masked", "permutation"}));
  if (changes.has("mask_token")) model.config.mask_token = changes.count("mask_token", {}, 0);
  model.config.orders_context = changes.has("context") && changes.choice("context", {"tied", "ordered"}) == 1;
  model.queries_read_final =
      changes.has("query_reads") && changes.choice("query_reads", {"previous", "final"}) == 1;
  model.config.labels = changes.texts("labels");
  if (const size_t values = model.config.label_values.size();
      values > 0 && values != model.config.labels.size())
    fail("{}: there are {} label_values for {} labels.", changes.file(), values, model.config.labels.size());
  if (changes.has("pooling"))
    model.config.pooling = static_cast<Pooling>(changes.choice("pooling", {"last", "first", "mean", "none"}));
  changes.finish_strictly();
}

}  // namespace grille

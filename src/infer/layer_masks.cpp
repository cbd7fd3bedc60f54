#include "offered/infer/layer_masks.h"

#include <algorithm>

#include "grille/mask/cache.h"
#include "grille/mask/check.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
#include "offered/mask/placement.h"

namespace grille {

LayerMasks::LayerMasks(const ModelConfig& config, const std::optional<Mask>& chosen, const Observer& observer)
    : heads_(config.heads) {
  for (const Mask& own : config.masks) {
    const Mask& mask = chosen ? *chosen : own;
    of_layer_.push_back(std::ranges::find(distinct_, mask) - distinct_.begin());
    if (of_layer_.back() == distinct_.size()) distinct_.push_back(mask);
  }
  if (!chosen) return;
  chosen->check({.keys = chosen->length().value_or(0), .heads = heads_});
  const auto special = std::ranges::find_if(config.masks, [&](const Mask& own) {
    return own != masks::causal() && own != masks::full() && own != *chosen;
  });
  if (special != config.masks.end()) {
    observer.warn(fmt::format("the chosen mask replaces the model's own {}.", special->to_string()));
  }
}

NextTokenCheck check_next_token(std::span<const Mask> masks, int64_t heads, int64_t length,
                                std::optional<int64_t> unscored) {
  const auto leak_after = [&](int64_t skipped) -> std::optional<std::string> {
    const MaskReport report =
        check(masks, {.length = length, .layers = std::ssize(masks), .unscored = std::min(skipped, length)});
    return report.ok() ? std::nullopt : std::optional(report.findings[0].message);
  };
  NextTokenCheck result{unscored.value_or(0), leak_after(unscored.value_or(0))};
  if (unscored || !result.leak) return result;
  for (const Mask& mask : masks) {
    const BoolArray first_row = mask.to_dense({1, length, 1, heads, 0});
    const int64_t prefix = std::ranges::find(first_row.values, 0) - first_row.values.begin();
    if (prefix < 2 || prefix >= length ||
        compare(mask, masks::prefix(prefix) & masks::chunks(prefix), length).only_second)
      continue;
    if (!leak_after(prefix - 1)) return {prefix - 1};
  }
  return result;
}

std::vector<Mask> LayerMasks::of_each_layer() const {
  return map_to_vector(of_layer_, [&](size_t index) { return distinct_[index]; });
}

LayerMasks LayerMasks::wrapped(const std::function<Mask(const Mask&)>& wrap) const {
  LayerMasks result = *this;
  std::ranges::transform(distinct_, result.distinct_.begin(), wrap);
  return result;
}

bool LayerMasks::follow_prompt() const {
  return std::ranges::any_of(distinct_, &Mask::follows_prompt);
}

LayerMasks LayerMasks::for_prompt(int64_t tokens) const {
  return wrapped([&](const Mask& mask) { return mask.for_prompt(tokens); });
}

LayerMasks LayerMasks::placed(int64_t begin, int64_t length) const {
  return wrapped([&](const Mask& mask) { return masks::placed(mask, begin, length); });
}

bool LayerMasks::is_causal(int64_t rows, int64_t keys, int64_t length) const {
  return std::ranges::all_of(distinct_, [&](const Mask& mask) {
    LookAhead ahead(mask, length, heads_);
    int64_t row = 0;
    while (row < rows && ahead.reach(row, keys) == row + 1) ++row;
    return row == rows;
  });
}

std::vector<bool> LayerMasks::exact_cuts(int64_t tokens) const {
  std::vector<bool> exact(tokens + 1, true);
  for (const Mask& mask : distinct_) {
    const std::vector<bool> own = grille::exact_cuts(mask, tokens, heads_);
    for (int64_t cut = 0; cut <= tokens; ++cut) exact[cut] = exact[cut] && own[cut];
  }
  return exact;
}

}  // namespace grille

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "grille/core/observer.h"
#include "grille/model/config.h"

namespace grille {

/// The masks that a model's layers run under. Layers with one mask keep sharing it, and so its plan.
class LayerMasks {
 public:
  /// The model's own, or `chosen` in every layer.
  LayerMasks(const ModelConfig& config, const std::optional<Mask>& chosen, const Observer& observer);

  /// The length that the masks' data is for.
  std::optional<int64_t> length() const { return distinct_[0].length(); }
  std::vector<int64_t> positions(int64_t length) const { return distinct_[0].positions(length); }

  std::vector<Mask> of_each_layer() const;
  const std::vector<Mask>& distinct() const { return distinct_; }

  /// What `wrap` makes of each mask.
  LayerMasks wrapped(const std::function<Mask(const Mask&)>& wrap) const;
  bool follow_prompt() const;
  LayerMasks for_prompt(int64_t tokens) const;
  /// Each mask on a sequence of `length` tokens that starts at `begin`.
  LayerMasks placed(int64_t begin, int64_t length) const;

  /// Whether none of the first `rows` tokens of a text of `length` sees a later one among the first `keys`.
  bool is_causal(int64_t rows, int64_t keys, int64_t length) const;
  /// The cuts that are exact in every layer.
  std::vector<bool> exact_cuts(int64_t tokens) const;

 private:
  std::vector<Mask> distinct_;
  std::vector<size_t> of_layer_;
  int64_t heads_;
};

struct NextTokenCheck {
  int64_t unscored = 0;             // the first positions, which have no loss
  std::optional<std::string> leak;  // the path by which another position reaches its target or beyond
};

/// Checks each layer's mask. Unless `unscored` is given, a prefix LM is found as such: its first tokens
/// all see each other.
NextTokenCheck check_next_token(std::span<const Mask> masks, int64_t heads, int64_t length,
                                std::optional<int64_t> unscored = {});

}  // namespace grille

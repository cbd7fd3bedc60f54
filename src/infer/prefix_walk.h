#pragma once

#include <optional>
#include <span>
#include <vector>

#include "grille/mask/pack.h"
#include "grille/model/model.h"
#include "offered/infer/layer_masks.h"

namespace grille {

/// Walks the trie of some texts depth first, a few texts to a pass, so that each common prefix runs once.
/// From one pass to the next it keeps the keys of one path. A text's *place* is its number in that walk.
///
/// The masks must be causal on each text. A state's bits then depend only on its own path.
class PrefixWalk {
 public:
  /// No text is empty, and all outlive the walk. Unless it `shares`, each is a root of its own.
  PrefixWalk(const ModelConfig& config, LayerMasks masks, std::vector<std::span<const Token>> texts,
             bool shares);

  int64_t size() const { return std::ssize(texts_); }
  /// The places that earlier passes took.
  int64_t done() const { return end_; }
  int64_t text_at(int64_t place) const { return order_.sequences[place]; }
  /// A text's tokens that earlier places have, and the others, which are its own.
  int64_t shared(int64_t place) const { return order_.shared[place]; }
  int64_t own(int64_t place) const { return std::ssize(texts_[text_at(place)]) - shared(place); }

  /// The pass for the places up to `end`, as yet without outputs. The caller must run it.
  Sequence next(int64_t end, bool keeps_keys);
  /// Where a text's own token at `depth` is among the tokens of that pass.
  int64_t row_of(int64_t place, int64_t depth) const;
  /// The cache of one of its texts, if it kept the keys. Ask for each at most once, and in order.
  KvCache keys_of(int64_t place);

 private:
  std::vector<int64_t> path_to(int64_t slot, int64_t length) const;
  bool is_worth_keeping(int64_t tokens) const;
  int64_t keep_shared_path(bool keeps_keys);

  const ModelConfig& config_;
  LayerMasks masks_;
  std::vector<std::span<const Token>> texts_;
  PrefixOrder order_;
  std::vector<int64_t> positions_;  // by depth; empty when they are the depths
  std::optional<KvCache> cache_;
  // The last pass. Its slots are the cached tokens, and then the new ones.
  int64_t first_ = 0;
  int64_t end_ = 0;
  int64_t cached_ = 0;
  std::vector<int64_t> parents_;
  std::vector<int64_t> last_slots_;  // of its texts
};

}  // namespace grille

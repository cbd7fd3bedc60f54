#pragma once

#include <optional>
#include <vector>

#include "grille/model/model.h"
#include "offered/infer/layer_masks.h"

namespace grille {

/// Whether under one of the masks no token from `row` on sees some earlier one.
bool drops_keys_before(std::span<const Mask> masks, int64_t row);

/// Says what to run for the state after a growing text: only the tokens whose states the newest one changes.
/// It keeps no token, key or value that the masks can never show again.
class Decoder {
 public:
  /// `length` is that of the finished text. Without a cache every step runs the whole text. A cache may
  /// hold the prompt already.
  Decoder(const ModelConfig& config, const LayerMasks& masks, int64_t length, std::optional<KvCache> cache,
          std::vector<Token> prompt);

  Decoder(Decoder&&) = default;
  /// One that goes on from here on its own.
  Decoder fork();

  /// A longer prompt goes in parts, so that the cache can drop its start.
  static constexpr int64_t part_tokens = 2048;
  static constexpr int64_t longest_whole = part_tokens + part_tokens / 2;

  int64_t count() const { return settled_ + std::ssize(unsettled_); }
  int64_t position_of(int64_t index) const { return positions_.empty() ? index : positions_[index]; }
  int64_t computed_tokens() const { return computed_tokens_; }

  /// It has one output, or none if it is only a part of a long prompt. The caller must run it.
  Sequence next();
  /// Ends it.
  std::optional<KvCache> take_cache();
  void push(Token token) { unsettled_.push_back(token); }

 private:
  Decoder(const Decoder&) = default;

  int64_t reach(int64_t row, int64_t end, int64_t least = 0);
  void settle(int64_t limit);
  int64_t end_of_part(int64_t kept);

  std::vector<Mask> masks_;  // of each layer
  std::vector<LookAhead> ahead_;
  int64_t length_ = 0;
  std::shared_ptr<KvCache> cache_;  // may be null; shared only inside `fork`
  std::vector<int64_t> positions_;  // empty when they are the indices
  /// No row below this sees a key past it, however the text goes on.
  int64_t settled_ = 0;
  std::vector<Token> unsettled_;
  int64_t scanned_ = 0;
  int64_t farthest_ = 0;  // the reach of the scanned rows
  int64_t computed_tokens_ = 0;
};

}  // namespace grille

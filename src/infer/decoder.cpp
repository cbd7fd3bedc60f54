#include "offered/infer/decoder.h"

#include <algorithm>

#include "offered/core/fail.h"

namespace grille {

bool drops_keys_before(std::span<const Mask> masks, int64_t row) {
  return std::ranges::any_of(masks, [&](const Mask& mask) {
    return key_count(keys_still_needed(mask, row, {{KeyRange{0, row}}})) < row;
  });
}

Decoder::Decoder(const ModelConfig& config, const LayerMasks& masks, int64_t length,
                 std::optional<KvCache> cache, std::vector<Token> prompt)
    : length_(length),
      cache_(cache ? std::make_shared<KvCache>(std::move(*cache)) : nullptr),
      unsettled_(std::move(prompt)),
      computed_tokens_(cache_ ? cache_->length() : 0) {
  const LayerMasks placed = masks.placed(0, length);
  masks_ = placed.of_each_layer();
  for (const Mask& mask : placed.distinct()) ahead_.emplace_back(mask, length, config.heads);
  if (masks.length()) positions_ = masks.positions(length);
}

Decoder Decoder::fork() {
  Decoder other = *this;
  if (cache_) other.cache_ = std::make_shared<KvCache>(cache_->fork());
  return other;
}

std::optional<KvCache> Decoder::take_cache() {
  return cache_ ? std::optional(std::move(*cache_)) : std::nullopt;
}

int64_t Decoder::reach(int64_t row, int64_t end, int64_t least) {
  for (LookAhead& mask : ahead_) least = mask.reach(row, end, least);
  return least;
}

void Decoder::settle(int64_t limit) {
  const int64_t before = settled_;
  for (; scanned_ < limit; ++scanned_) {
    farthest_ = reach(scanned_, length_, farthest_);
    if (farthest_ == scanned_ + 1) settled_ = farthest_;
  }
  unsettled_.erase(unsettled_.begin(), unsettled_.begin() + (settled_ - before));
  cache_->settle(settled_, masks_);
}

int64_t Decoder::end_of_part(int64_t kept) {
  // Tokens that run together share one numbering of the cache, so a part ends before a key would be dropped.
  if (cache_->counting() == CountPositions::in_cache) {
    int64_t end = kept + 1;
    while (end < count() && !drops_keys_before(masks_, end)) ++end;
    for (int64_t row = kept; row < end; ++row) {
      if (reach(row, length_) > row + 1)
        fail("generate: positions can be counted in the cache only if no token sees a later one.");
    }
    return end;
  }
  if (count() - kept <= longest_whole) return count();
  int64_t end = kept;
  for (int64_t farthest = kept + part_tokens; end < farthest; ++end) farthest = reach(end, count(), farthest);
  return end;
}

Sequence Decoder::next() {
  int64_t kept = 0;
  int64_t end = count();
  if (cache_) {
    settle(kept = cache_->length());
    for (int64_t row = kept - 1; row >= settled_; --row) {
      if (reach(row, count()) > kept) kept = row;
    }
    cache_->truncate(kept);
    end = end_of_part(kept);
  }
  Sequence sequence{.tokens = {unsettled_.begin() + (kept - settled_), unsettled_.begin() + (end - settled_)},
                    .masks = masks_,
                    .outputs = std::vector<int64_t>(end == count() ? 1 : 0, end - kept - 1),
                    .cache = cache_.get()};
  for (int64_t index = kept; index < end; ++index) sequence.positions.push_back(position_of(index));
  computed_tokens_ += end - kept;
  return sequence;
}

}  // namespace grille

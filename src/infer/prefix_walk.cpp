#include "infer/prefix_walk.h"

#include <numeric>

namespace grille {

PrefixWalk::PrefixWalk(const ModelConfig& config, LayerMasks masks, std::vector<std::span<const Token>> texts,
                       bool shares)
    : config_(config), masks_(std::move(masks)), texts_(std::move(texts)) {
  if (const std::optional<int64_t> length = masks_.length()) positions_ = masks_.positions(*length);
  if (shares) {
    order_ = prefix_order(texts_);
  } else {
    order_ = {std::vector<int64_t>(texts_.size()), std::vector<int64_t>(texts_.size())};
    std::iota(order_.sequences.begin(), order_.sequences.end(), 0);
  }
}

// The first `length` slots from the root to `slot`.
std::vector<int64_t> PrefixWalk::path_to(int64_t slot, int64_t length) const {
  std::vector<int64_t> path;
  for (; slot >= 0; slot = parents_[slot]) path.push_back(slot);
  return {path.rbegin(), path.rbegin() + length};
}

// A cache holds a pass's keys for all layers at once. A start as short as BOS is cheaper to run again.
bool PrefixWalk::is_worth_keeping(int64_t tokens) const {
  return 32 * tokens > std::ssize(parents_) - cached_;
}

// Cuts the cache down to what the next text shares, and returns its length.
int64_t PrefixWalk::keep_shared_path(bool keeps_keys) {
  const int64_t length = shared(end_);
  if (!cache_ || length == 0 || !(keeps_keys || is_worth_keeping(length))) {
    cache_.reset();
    return 0;
  }
  const std::vector<int64_t> path = path_to(last_slots_.back(), length);
  if (path.back() == length - 1) {
    cache_->truncate(length);
  } else {
    cache_ = cache_->path(path);
  }
  return length;
}

Sequence PrefixWalk::next(int64_t end, bool keeps_keys) {
  cached_ = keep_shared_path(keeps_keys);
  first_ = std::exchange(end_, end);
  parents_.clear();
  last_slots_.clear();
  Sequence sequence{.outputs = std::vector<int64_t>()};
  std::vector<int64_t> path;
  for (int64_t place = first_; place < end_; ++place) {
    const std::span<const Token> text = texts_[text_at(place)];
    path.resize(place == first_ ? 0 : shared(place));
    for (int64_t depth = std::ssize(path); depth < std::ssize(text); ++depth) {
      parents_.push_back(path.empty() ? -1 : path.back());
      path.push_back(std::ssize(sequence.depths));
      sequence.depths.push_back(depth);
      if (path.back() < cached_) continue;
      sequence.tokens.push_back(text[depth]);
      sequence.positions.push_back(positions_.empty() ? depth : positions_[depth]);
    }
    last_slots_.push_back(path.back());
  }
  sequence.masks =
      masks_.wrapped([&](const Mask& mask) { return masks::paths(parents_, mask); }).of_each_layer();
  if (!cache_ && (keeps_keys || (end_ < size() && is_worth_keeping(shared(end_))))) cache_.emplace(config_);
  if (cache_) sequence.cache = &*cache_;
  return sequence;
}

int64_t PrefixWalk::row_of(int64_t place, int64_t depth) const {
  return last_slots_[place - first_] - (shared(place) + own(place) - 1 - depth) - cached_;
}

KvCache PrefixWalk::keys_of(int64_t place) {
  const int64_t length = shared(place) + own(place);
  if (place + 1 == size() && length == cache_->length()) return std::move(*cache_);
  return cache_->path(path_to(last_slots_[place - first_], length));
}

}  // namespace grille

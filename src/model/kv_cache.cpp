#include "grille/model/kv_cache.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/fail.h"

namespace grille {

KvCache::KvCache(const ModelConfig& config, CountPositions counting)
    : layers_(config.layers, {Tensor::empty({2, config.kv_heads, 0, config.head_dim})}),
      counting_(counting),
      prefix_tokens_(config.prefix_tokens) {
  if (counting == CountPositions::in_cache && !config.counts_in_cache)
    fail(
        "cache: positions can be counted in the cache only with RoPE or ALiBi, and without StableMask or "
        "URPE.");
}

bool KvCache::fits(const ModelConfig& config) const {
  return std::ssize(layers_) == config.layers && prefix_tokens_ == config.prefix_tokens &&
         layers_[0].storage.extent(1) == config.kv_heads && layers_[0].storage.extent(3) == config.head_dim &&
         (config.counts_in_cache || counting_ == CountPositions::in_text);
}

void KvCache::truncate(int64_t length) {
  if (length < 0 || length > length_) fail("cache: it holds {} tokens and cannot keep {}.", length_, length);
  if (length < settled_)
    fail("cache: its first {} tokens are settled, so it cannot go back to {}.", settled_, length);
  for (Layer& layer : layers_) {
    layer.positions.resize(layer.positions.size() - (length_ - length));
    if (length == length_) continue;
    layer.held.back().end = length;
    if (layer.held.back().begin == length) layer.held.pop_back();
  }
  length_ = length;
}

void KvCache::settle(int64_t length, std::span<const Mask> masks) {
  if (length < settled_ || length > length_)
    fail("cache: it can settle from {} to {} tokens, not {}.", settled_, length_, length);
  if (masks.size() != 1 && masks.size() != layers_.size())
    fail("cache: there are {} masks for {} layers.", masks.size(), layers_.size());
  settled_ = length;
  for (size_t index = 0; index < layers_.size(); ++index) {
    Layer& layer = layers_[index];
    std::vector<KeyRange> wanted = keys_still_needed(masks[index % masks.size()], length, layer.held);
    const int64_t spare = key_count(layer.held) - key_count(wanted);
    if (spare > 0 && (counting_ == CountPositions::in_cache || 4 * spare >= key_count(layer.held)))
      keep_only(layer, std::move(wanted));
  }
}

void KvCache::keep_only(Layer& layer, std::vector<KeyRange> wanted) const {
  const int64_t capacity = layer.storage.extent(2);
  const int64_t dim = layer.storage.extent(3);
  int64_t to = prefix_tokens_;
  int64_t passed = prefix_tokens_;  // the entries before `source`
  auto source = layer.held.begin();
  for (const KeyRange& range : wanted) {
    for (; source->end < range.end; ++source) passed += source->end - source->begin;
    const int64_t from = passed + range.begin - source->begin;
    const int64_t count = range.end - range.begin;
    for (int64_t head = 0; head < 2 * layer.storage.extent(1) && from > to; ++head) {
      float* rows = layer.storage.floats().data() + head * capacity * dim;
      std::memmove(rows + to * dim, rows + from * dim, count * dim * sizeof(float));
    }
    if (counting_ == CountPositions::in_text)
      std::memmove(&layer.positions[to], &layer.positions[from], count * sizeof(int64_t));
    to += count;
  }
  layer.positions.resize(to);
  layer.held = std::move(wanted);
}

void KvCache::extend(std::span<const int64_t> positions) {
  is_torn_ = true;
  const int64_t tokens = std::ssize(positions) - (has_started_ ? 0 : prefix_tokens_);
  for (Layer& layer : layers_) {
    Shape shape = layer.storage.shape();
    const int64_t capacity = shape[2];
    const int64_t used = std::ssize(layer.positions);
    if (used + std::ssize(positions) > capacity) {
      shape[2] = std::max(used + std::ssize(positions) + 64, capacity + capacity / 2);
      Tensor larger = Tensor::empty(shape);
      for (int64_t head = 0; head < 2 * shape[1]; ++head)
        std::copy_n(layer.storage.floats().data() + head * capacity * shape[3], used * shape[3],
                    larger.floats().data() + head * shape[2] * shape[3]);
      layer.storage = std::move(larger);
    }
    layer.positions.insert(layer.positions.end(), positions.begin(), positions.end());
    if (counting_ == CountPositions::in_cache)
      std::iota(layer.positions.begin() + used, layer.positions.end(), used);
    append_keys(layer.held, {length_, length_ + tokens});
  }
  length_ += tokens;
  has_started_ = true;
}

Heads KvCache::part(int64_t layer, int64_t index) {
  Tensor& storage = layers_[layer].storage;
  const Shape& shape = storage.shape();
  Heads heads =
      Heads::packed(storage.floats().data() + index * storage.size() / 2, 1, shape[1], shape[2], shape[3]);
  heads.length = entries(layer);
  return heads;
}

const Rotation& KvCache::rotation(std::span<const float> frequencies, int64_t count) {
  if (!rotation_ || rotation_->tokens() < count) {
    std::vector<int64_t> positions(2 * count);
    std::iota(positions.begin(), positions.end(), 0);
    rotation_.emplace(frequencies, positions);
  }
  return *rotation_;
}

}  // namespace grille

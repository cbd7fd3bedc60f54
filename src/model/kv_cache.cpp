#include "grille/model/kv_cache.h"

#include <algorithm>

#include "core/fail.h"

namespace grille {

KvCache::KvCache(const ModelConfig& config)
    : prefix_tokens_(config.prefix_tokens),
      storage_(Tensor::empty({2 * config.layers, config.kv_heads, 0, config.head_dim})) {}

bool KvCache::fits(const ModelConfig& config) const {
  return prefix_tokens_ == config.prefix_tokens &&
         storage_.shape() == Shape{2 * config.layers, config.kv_heads, storage_.extent(2), config.head_dim};
}

void KvCache::truncate(int64_t length) {
  if (length < 0 || length > this->length())
    fail("cache: it holds {} tokens and cannot keep {}.", this->length(), length);
  positions_.resize(std::min(entries(), prefix_tokens_ + length));
}

void KvCache::extend(std::span<const int64_t> positions) {
  const int64_t tokens = std::ssize(positions);
  Shape shape = storage_.shape();
  const int64_t capacity = shape[2];
  if (entries() + tokens > capacity) {
    shape[2] = std::max(entries() + tokens + 64, capacity + capacity / 2);
    Tensor larger = Tensor::empty(shape);
    for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
      std::copy_n(storage_.floats().data() + head * capacity * shape[3], entries() * shape[3],
                  larger.floats().data() + head * shape[2] * shape[3]);
    }
    storage_ = std::move(larger);
  }
  positions_.insert(positions_.end(), positions.begin(), positions.end());
}

Heads KvCache::part(int64_t index) {
  const Shape& shape = storage_.shape();
  return {storage_.rows(index, index + 1).floats().data(),
          1,
          shape[1],
          entries(),
          shape[3],
          0,
          shape[2] * shape[3],
          shape[3]};
}

}  // namespace grille

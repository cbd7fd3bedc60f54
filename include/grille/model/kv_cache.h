#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/model/config.h"

namespace grille {

/// The keys and values of a sequence's first tokens, in every layer. It grows as needed.
class KvCache {
 public:
  explicit KvCache(const ModelConfig& config);
  KvCache(KvCache&&) = default;
  KvCache& operator=(KvCache&&) = default;

  int64_t length() const { return std::max<int64_t>(entries() - prefix_tokens_, 0); }
  /// The model's prefix tokens come first, once any token has run.
  int64_t entries() const { return std::ssize(positions_); }
  std::span<const int64_t> positions() const { return positions_; }
  bool fits(const ModelConfig& config) const;

  /// Forgets the tokens from `length` on.
  void truncate(int64_t length);
  /// Makes room for entries at these positions, which the caller then writes.
  void extend(std::span<const int64_t> positions);

  /// [1, kv_heads, length, head_dim]
  Heads keys(int64_t layer) { return part(2 * layer); }
  Heads values(int64_t layer) { return part(2 * layer + 1); }

 private:
  Heads part(int64_t index);

  int64_t prefix_tokens_;
  std::vector<int64_t> positions_;
  Tensor storage_;  // [2 * layers, kv_heads, capacity, head_dim]
};

}  // namespace grille

#pragma once

#include <cstdint>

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

  int64_t length() const { return length_; }
  bool fits(const ModelConfig& config) const;

  /// Forgets the tokens from `length` on.
  void truncate(int64_t length);
  /// Makes room for `tokens` more, which the caller then writes.
  void extend(int64_t tokens);

  /// [1, kv_heads, length, head_dim]
  Heads keys(int64_t layer) { return part(2 * layer); }
  Heads values(int64_t layer) { return part(2 * layer + 1); }

 private:
  Heads part(int64_t index);

  int64_t length_ = 0;
  Tensor storage_;  // [2 * layers, kv_heads, capacity, head_dim]
};

}  // namespace grille

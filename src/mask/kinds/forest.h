#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "offered/mask/runs.h"

namespace grille::masks {

/// Ancestors as runs: where each token's parent is the token before it, a whole chain is one step.
class Forest {
 public:
  /// `parents` has no cycle, and must outlive the forest.
  explicit Forest(std::span<const int64_t> parents) : parents_(parents), chain_start_(parents.size()) {
    for (int32_t token = 0; token < std::ssize(parents); ++token) {
      chain_start_[token] = token > 0 && parents[token] == token - 1 ? chain_start_[token - 1] : token;
    }
  }

  /// Replaces `out` with the chains on the path from the root to `token`, in the path's order.
  void path_to(int64_t token, Runs& out) const {
    out.clear();
    for (; token >= 0; token = parents_[chain_start_[token]]) {
      out.push_back({chain_start_[token], static_cast<int32_t>(token + 1)});
    }
    std::ranges::reverse(out);
  }

 private:
  std::span<const int64_t> parents_;
  std::vector<int32_t> chain_start_;
};

}  // namespace grille::masks

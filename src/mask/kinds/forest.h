#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "offered/mask/runs.h"

namespace grille::masks {

/// Throws unless each parent is -1 or a token, and no token is its own ancestor.
void check_forest(std::string_view mask, std::span<const int64_t> parents);

/// The tokens as a depth-first walk meets them, which takes roots and children in their order.
std::vector<int32_t> depth_first_walk(std::span<const int64_t> parents);

/// Ancestors as runs: where each token's parent is the token before it, a whole chain is one step.
class Forest {
 public:
  explicit Forest(std::span<const int64_t> parents);

  int32_t depth(int64_t token) const { return chains_[chain_of_[token]].depth_of(token); }

  /// Replaces `out` with those of `token` and its ancestors that lie at `depths`, none of which is past its
  /// own. The ancestors that it leaves out cost only the logarithm of their number.
  void ancestors_at(int64_t token, RunSpan depths, Runs& out) const;

 private:
  struct Chain {
    int32_t first = 0;  // token
    int32_t depth = 0;  // of that token
    int32_t above = 0;  // the chain of its parent; a root's own
    int32_t jump = 0;   // a chain further up, as in a skew-binary list (Myers, 1983)
    int32_t level = 0;  // the chains above it

    int32_t depth_of(int64_t token) const { return depth + static_cast<int32_t>(token) - first; }
  };

  std::vector<Chain> chains_;
  std::vector<int32_t> chain_of_;
};

}  // namespace grille::masks

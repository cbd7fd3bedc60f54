#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grille/mask/masks.h"

namespace grille {

/// Sequences as a depth-first walk of their trie meets them. A sequence comes before those that it starts,
/// and otherwise branches keep the order in which they first appear.
struct PrefixOrder {
  std::vector<int64_t> sequences;
  std::vector<int64_t> shared;  // for each of those, the tokens that it has in common with the one before
};

PrefixOrder prefix_order(std::span<const std::span<const int32_t>> sequences);
PrefixOrder prefix_order(std::span<const std::span<const int64_t>> sequences);

/// Sequences laid out as a trie, depth first, so that each common prefix is there once.
struct Packed {
  std::vector<int64_t> ids;
  std::vector<int64_t> positions;  // the depths
  std::vector<int64_t> parents;
  std::vector<int64_t> sequences;           // those that it holds, ascending
  std::vector<std::vector<int64_t>> index;  // for each of them, the slots of its tokens

  Mask mask(const Mask& inner = masks::causal()) const { return masks::paths(parents, inner); }
  /// Tokens before / after.
  double saving() const;
};

Packed pack(std::span<const std::span<const int64_t>> sequences);

/// Several tries of at most `max_tokens`. Of all ways to cut the depth-first order, it takes the one with the
/// fewest tokens, and then the fewest tries.
std::vector<Packed> pack(std::span<const std::span<const int64_t>> sequences, int64_t max_tokens);

}  // namespace grille

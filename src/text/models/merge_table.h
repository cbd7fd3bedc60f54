#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "grille/core/token.h"

namespace grille::text {

/// What two neighbouring tokens become. The lowest rank merges first, and the leftmost among equals.
struct Merge {
  static constexpr uint32_t never = UINT32_MAX;

  uint32_t rank = never;
  Token result = 0;
};

class MergeTable {
 public:
  /// At most `capacity` pairs may be set.
  explicit MergeTable(size_t capacity)
      : slots_(std::bit_ceil(2 * capacity + 2)), shift_(std::countl_zero<uint64_t>(slots_.size() - 1)) {}

  void set(Token left, Token right, Merge merge) { slots_[slot_of(left, right)] = {left, right, merge}; }
  Merge find(Token left, Token right) const { return slots_[slot_of(left, right)].merge; }

  /// Merges the tokens from `begin` to the end until no pair is left, in O(n log n).
  void apply(std::vector<Token>& tokens, size_t begin) const;

 private:
  struct Slot {
    Token left = 0;
    Token right = 0;
    Merge merge;
  };

  size_t slot_of(Token left, Token right) const {
    const uint64_t pair = static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
    size_t slot = pair * 0x9E3779B97F4A7C15 >> shift_;  // Fibonacci hashing
    while (slots_[slot].merge.rank != Merge::never &&
           (slots_[slot].left != left || slots_[slot].right != right)) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  size_t apply_by_scanning(Token* tokens, size_t count) const;
  size_t apply_by_heap(Token* tokens, size_t count) const;

  std::vector<Slot> slots_;  // open addressing, at most half full
  int shift_;
};

}  // namespace grille::text

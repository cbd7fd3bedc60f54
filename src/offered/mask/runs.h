#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace grille::masks {

/// Keys [begin, end).
struct Run {
  int32_t begin = 0;
  int32_t end = 0;
};

/// A set of keys as runs that ascend, are never empty and never touch.
using Runs = std::vector<Run>;
using RunSpan = std::span<const Run>;

/// Adds keys that start no earlier than the last run does.
inline void append(Runs& runs, int32_t begin, int32_t end) {
  if (begin >= end) return;
  if (!runs.empty() && begin <= runs.back().end) {
    runs.back().end = std::max(runs.back().end, end);
  } else {
    runs.push_back({begin, end});
  }
}

/// Collects ascending runs and drops what lies outside `bounds`.
struct Emitter {
  Run bounds;
  Runs& out;

  void add(int64_t begin, int64_t end) {
    append(out, static_cast<int32_t>(std::clamp<int64_t>(begin, bounds.begin, bounds.end)),
           static_cast<int32_t>(std::clamp<int64_t>(end, bounds.begin, bounds.end)));
  }
  void add(RunSpan runs);
};

// Each of these replaces the contents of `out`, which must not be an input.
void intersect(RunSpan left, RunSpan right, Runs& out);
void unite(RunSpan left, RunSpan right, Runs& out);
void subtract(RunSpan left, RunSpan right, Runs& out);

/// Turns disjoint runs in any order into a proper set.
void normalise(Runs& runs);

/// Emits the set bits of `words`; key j is bit j % 64 of word j / 64.
void emit_bits(std::span<const uint64_t> words, Emitter& emitter);

/// The reverse: one bit for each byte of `flags` that is not 0.
void pack_bits(std::span<const uint8_t> flags, uint64_t* words);

int64_t key_count(RunSpan runs);

/// Rounds toward minus infinity, since a query may sit before the first key.
inline int64_t floor_divide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace grille::masks

#pragma once

#include <cstdint>

namespace grille {

/// Seeded random numbers (SplitMix64). The standard distributions differ between libraries, so a seed
/// would not mean the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  /// In [0, 1).
  double uniform();
  /// In [low, high], both included.
  int64_t between(int64_t low, int64_t high);
  /// Mean 0, variance 1.
  double normal();

 private:
  uint64_t state_;
};

}  // namespace grille

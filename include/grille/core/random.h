#pragma once

#include <cstdint>
#include <span>

namespace grille {

/// Seeded random numbers (SplitMix64). The standard distributions differ between libraries, so a seed
/// would not mean the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
  }
  /// In [0, 1).
  double uniform();
  /// In [low, high], both included.
  int64_t between(int64_t low, int64_t high);
  /// Mean 0, variance 1.
  double normal();

 private:
  uint64_t state_;
};

void shuffle(std::span<int64_t> values, Random& random);

/// A seed for one of many independent streams.
inline uint64_t fold_in(uint64_t seed, uint64_t index) {
  return Random(Random(seed).bits() + index).bits();
}

/// Another name for it.
inline uint64_t mix(uint64_t seed, uint64_t index) {
  return fold_in(seed, index);
}

}  // namespace grille

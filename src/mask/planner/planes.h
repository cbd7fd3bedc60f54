#pragma once

#include "grille/mask/block_plan.h"

namespace grille::masks {

/// The pattern of each of the planes that `planes_of` counts.
inline std::vector<const Pattern*> patterns_of(const Plan& plan) {
  const Shape planes = planes_of(plan);
  std::vector<const Pattern*> patterns;
  patterns.reserve(planes[0] * planes[1]);
  for (int64_t plane = 0; plane < planes[0] * planes[1]; ++plane)
    patterns.push_back(&plan.pattern(plane / planes[1], plane % planes[1]));
  return patterns;
}

/// A word whose lowest `count` bits are set, for a count from 1 to 32.
inline uint32_t low_bits(int64_t count) {
  return ~uint32_t{0} >> (32 - count);
}

/// Which of a tile's rows see a key of one of its segments.
inline uint32_t rows_seeing(const Pattern& pattern, const Pattern::Tile& tile,
                            const Pattern::Segment& segment, int64_t key) {
  return segment.first_word < 0 ? low_bits(tile.rows)
                                : pattern.row_bits[segment.first_word + key - segment.begin];
}

}  // namespace grille::masks

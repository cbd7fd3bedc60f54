#pragma once

#include <string>

#include "grille/core/random.h"
#include "grille/mask/masks.h"

namespace grille::testing {

/// A mask's text, and its meaning written out pair by pair from the language's table.
struct MaskCase {
  std::string text;
  masks::Predicate sees;
};

/// Any expression of the language that fits the extent's keys, batch and heads.
MaskCase random_mask(Random& random, const Extent& extent, int depth = 3);

std::vector<int64_t> random_permutation(Random& random, int64_t size);

}  // namespace grille::testing

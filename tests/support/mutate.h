#pragma once

#include <string>

#include "grille/core/random.h"

namespace grille::testing {

/// `bytes` after `edits` random edits. Each changes one byte, or overwrites, inserts or removes a few.
std::string mutated(std::string bytes, Random& random, int64_t edits);

}  // namespace grille::testing

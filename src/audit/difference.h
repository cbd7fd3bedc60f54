#pragma once

#include <span>
#include <string>
#include <vector>

#include "grille/audit/subject.h"

namespace grille::audit {

struct Difference {
  double size = 0;   // the largest; infinite where only one side is finite
  double scale = 0;  // the magnitude of the numbers, and so of their rounding
  Match match;       // where the largest is
};

/// Empty if the model has no such output.
std::span<const float> output_at(const Outputs& outputs, Place place);

Difference difference_of(std::span<const float> first, std::span<const float> second);
Difference difference_of(const Outputs& first, const Outputs& second, std::span<const Match> matches);

/// `count` positions from each place on, and then the rows' pooled outputs if `pooled`.
std::vector<Match> matches_from(Place first, Place second, int64_t count, bool pooled);

/// "position 3", "position 3 of row 1" or "the pooled output".
std::string name_of(Place place, const Input& input);

}  // namespace grille::audit

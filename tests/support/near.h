#pragma once

#include <algorithm>
#include <cmath>

namespace grille::testing {

/// Whether two ranges have one length, and each pair of their numbers differs by less than `tolerance`.
bool all_near(const auto& one, const auto& other, double tolerance) {
  return std::ranges::equal(one, other, [=](auto a, auto b) { return std::abs(a - b) < tolerance; });
}

}  // namespace grille::testing

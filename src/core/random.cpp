#include "grille/core/random.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace grille {

double Random::uniform() {
  return static_cast<double>(bits() >> 11) * 0x1p-53;
}

int64_t Random::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(uniform() * static_cast<double>(high - low + 1));
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

void shuffle(std::span<int64_t> values, Random& random) {
  for (int64_t index = 1; index < std::ssize(values); ++index)
    std::swap(values[index], values[random.between(0, index)]);
}

}  // namespace grille

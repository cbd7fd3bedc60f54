#include "offered/core/nearest.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace grille {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replace = diagonal + (std::tolower(letter) == to[index - 1] ? 0 : 1);
      diagonal = std::exchange(row[index], std::min({replace, row[index] + 1, row[index - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view given, std::span<const std::string_view> known) {
  given = given.substr(0, 100);
  const auto best =
      std::ranges::min_element(known, {}, [&](auto name) { return edit_distance(given, name); });
  if (best != known.end() && edit_distance(given, *best) <= std::max<size_t>(2, given.size() / 3)) {
    return "Did you mean '" + std::string(*best) + "'?";
  }
  return fmt::format("Choose from {}.", fmt::join(known, ", "));
}

}  // namespace grille

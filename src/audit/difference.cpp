#include "audit/difference.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "grille/core/threads.h"

namespace grille::audit {

std::span<const float> output_at(const Outputs& outputs, Place place) {
  const bool pooled = place.position == Place::pooled;
  const Tensor& all = pooled ? outputs.pooled : outputs.tokens;
  if (!all.defined()) return {};
  const int64_t features = all.shape().back();
  return all.floats().subspan((pooled ? place.row : place.row * all.extent(1) + place.position) * features,
                              features);
}

Difference difference_of(std::span<const float> first, std::span<const float> second) {
  if (first.size() != second.size()) throw Refusal("the size of a token's output changes with the input.");
  // Logits of -1e4 and below are banned tokens. They are constants, and say nothing of the rounding.
  constexpr float fill = 9000;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  float size = 0;
  float scale = 0;
  for (size_t index = 0; index < first.size(); ++index) {
    const float magnitude = std::abs(first[index]);
    const float gap = std::abs(first[index] - second[index]);
    if (gap < infinity) {
      size = std::max(size, gap);
      if (magnitude < fill || gap > 0) scale = std::max(scale, magnitude);
    } else if (first[index] != second[index] && !(std::isnan(first[index]) && std::isnan(second[index]))) {
      size = infinity;
    }
  }
  return {size, scale};
}

Difference difference_of(const Outputs& first, const Outputs& second, std::span<const Match> matches) {
  std::vector<Difference> each(matches.size());
  parallel_ranges(std::ssize(matches), 64, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      each[index] =
          difference_of(output_at(first, matches[index].first), output_at(second, matches[index].second));
      each[index].match = matches[index];
    }
  });
  if (each.empty()) return {};
  Difference largest = std::ranges::max(each, {}, &Difference::size);
  largest.scale = std::ranges::max(each, {}, &Difference::scale).scale;
  return largest;
}

std::vector<Match> matches_from(Place first, Place second, int64_t count, bool pooled) {
  std::vector<Match> matches;
  matches.reserve(count + 1);
  for (int64_t step = 0; step < count; ++step)
    matches.push_back({{first.row, first.position + step}, {second.row, second.position + step}});
  if (pooled) matches.push_back({{first.row, Place::pooled}, {second.row, Place::pooled}});
  return matches;
}

std::string name_of(Place place, const Input& input) {
  const std::string name =
      place.position == Place::pooled ? "the pooled output" : fmt::format("position {}", place.position);
  return input.batch > 1 ? fmt::format("{} of row {}", name, place.row) : name;
}

}  // namespace grille::audit

#pragma once

#include <functional>
#include <iterator>
#include <vector>

namespace grille {

/// What `function`, which may be a pointer to a member, gives for each item in turn.
template <class Range, class Function>
auto map_to_vector(Range&& items, Function function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (auto&& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace grille

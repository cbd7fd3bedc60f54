#include <numeric>

#include "mask/kinds/forest.h"
#include "mask/node.h"
#include "offered/core/fail.h"

namespace grille::masks {

void Numbering::follow(int64_t origin, std::span<const int64_t> own) {
  constexpr int64_t unset = -2;
  parents.resize(is_pad.size(), unset);
  for (int64_t token = 0; token < std::ssize(own); ++token) {
    const int64_t parent = own[token] < 0 ? -1 : origin + own[token];
    int64_t& known = parents[origin + token];
    if (known != unset && known != parent)
      fail("mask: two of its paths give token {} different parents, so it has no one position.",
           origin + token);
    known = parent;
  }
}

std::vector<int64_t> Numbering::positions() const {
  std::vector<int32_t> document(is_pad.size());
  std::inclusive_scan(starts_document.begin(), starts_document.end(), document.begin(), std::plus(), 0);
  std::vector<int64_t> numbers(is_pad.size());
  const auto count_on = [&](int64_t token, int64_t parent) {
    if (parent >= 0 && document[parent] == document[token])
      numbers[token] = numbers[parent] + (is_pad[parent] ? 0 : 1);
  };
  for (int64_t token = 0; parents.empty() && token < std::ssize(numbers); ++token) count_on(token, token - 1);
  for (const int32_t token : depth_first_walk(parents)) count_on(token, parents[token]);
  return numbers;
}

}  // namespace grille::masks

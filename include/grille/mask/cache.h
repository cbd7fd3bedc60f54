#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// For each cut c from 0 to `length`: whether no row below c sees a key at or past c, in any head, on a
/// sequence of `length` tokens. The keys and values below such a cut can be cached or shared.
std::vector<bool> exact_cuts(const Mask& mask, int64_t length, int64_t heads = 1);

struct Pair {
  int64_t query = 0;  // its position
  int64_t key = 0;
};

/// A visible pair whose key comes after its query, if there is one.
std::optional<Pair> find_later_key(const Mask& mask, const Extent& extent);

}  // namespace grille

#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// For each cut c from 0 to `length`: whether no row below c sees a key at or past c, in any head, on a
/// sequence of `length` tokens. The keys and values below such a cut can be cached or shared.
std::vector<bool> exact_cuts(const Mask& mask, int64_t length, int64_t heads = 1);

}  // namespace grille

#pragma once

#include <cstdint>

namespace grille {

/// An index into a vocabulary.
using Token = int32_t;

}  // namespace grille

#pragma once

#include <cstddef>
#include <span>

#include "grille/core/tensor.h"

namespace grille::io {

/// Fills `to` in row-major order from an array whose `strides` count elements. The caller has checked that
/// the array lies inside its memory.
void gather(const std::byte* from, const Shape& shape, const Shape& strides, size_t element_size,
            std::span<std::byte> to);

}  // namespace grille::io

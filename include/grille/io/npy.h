#pragma once

#include <filesystem>

#include "grille/core/tensor.h"

namespace grille::io {

/// Reads a mask from a NumPy file: Booleans, or integers that are all 0 or 1.
BoolArray read_npy_mask(const std::filesystem::path& path);

/// What comes before the numbers of an f32 matrix.
std::string npy_header(int64_t rows, int64_t columns);

}  // namespace grille::io

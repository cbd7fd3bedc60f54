#pragma once

#include <filesystem>

#include "grille/io/checkpoint.h"

namespace grille::io {

/// Reads one file. As the format demands, its tensors must cover the data with no gap or overlap.
Weights read_safetensors(const std::filesystem::path& path);

}  // namespace grille::io

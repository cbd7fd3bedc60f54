#pragma once

#include <filesystem>

#include "grille/io/checkpoint.h"

namespace grille::io {

/// Reads one file. As the format demands, its tensors must cover the data with no gap or overlap.
Weights read_safetensors(const std::filesystem::path& path);

/// Writes one atomically. `note` is kept in its metadata.
void write_safetensors(const std::filesystem::path& path, const TensorMap& tensors,
                       const std::string& note = {});
/// Empty if it has none.
std::string read_safetensors_note(const std::filesystem::path& path);

/// The tensors of a file of torch.save's that holds one state dict.
Weights read_torch_state(const std::filesystem::path& path);

}  // namespace grille::io

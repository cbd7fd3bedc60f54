#pragma once

#include "support/files.h"

namespace grille::testing {

constexpr int tiny_heads = 4;
constexpr int tiny_max_length = 160;

/// Writes a random llama2.c checkpoint, and beside it a tokenizer of bytes and a few merges.
std::filesystem::path write_tiny_model(const ScratchFolder& folder);

}  // namespace grille::testing

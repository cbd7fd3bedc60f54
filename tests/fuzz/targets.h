#pragma once

#include <array>
#include <string_view>

namespace grille::testing {

/// Each has a folder of seeds.
constexpr std::array fuzz_targets = {"mask", "safetensors", "torch", "llama2c", "npy", "tokenizer", "data"};

/// Gives `bytes` to a parser, and uses what it returns. Returns whether they were accepted; a refusal must be
/// an `Error`.
bool feed(std::string_view target, std::string_view bytes);

}  // namespace grille::testing

#pragma once

#include <filesystem>
#include <functional>

#include "model/config_reader.h"
#include "model/network.h"
#include "model/weight_reader.h"

namespace grille {

/// A family reads its config first, so that a refusal comes before any download, and returns the step
/// that reads the weights.
using ReadWeights = std::function<Network(WeightReader&)>;

/// Llama, Mistral, Qwen2 and Qwen3, told apart by `family`.
ReadWeights read_llama(ConfigReader& options, const std::string& family);
ReadWeights read_gpt2(ConfigReader& options, const std::string& family);

Network load_llama2c(const std::filesystem::path& path);

/// Throws unless the sizes fit each other and the attention kernel.
void check_sizes(const ModelConfig& config, const std::string& file);

}  // namespace grille

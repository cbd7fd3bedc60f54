#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/architecture.h"
#include "model/config_reader.h"

namespace grille {

/// Llama, Mistral, Qwen2 and Qwen3, told apart by `family`.
Architecture read_llama(ConfigReader& options, const std::string& family);
Architecture read_gpt2(ConfigReader& options, const std::string& family);
Architecture read_bloom(ConfigReader& options, const std::string& family);

/// BERT and RoBERTa.
Architecture read_bert(ConfigReader& options, const std::string& family);
Architecture read_xlnet(ConfigReader& options, const std::string& family);

/// What a family's config calls one of a recipe's keys.
struct Spelling {
  std::string_view recipe;
  std::string_view config;
};

struct Family {
  std::string_view model_type;
  Architecture (*read)(ConfigReader&, const std::string&);
  std::span<const Spelling> spellings;  // empty if no recipe can start one
};

extern const std::span<const Spelling> llama_spellings;
extern const std::span<const Spelling> gpt2_spellings;
extern const std::span<const Spelling> bloom_spellings;
extern const std::span<const Spelling> bert_spellings;
extern const std::span<const Spelling> xlnet_spellings;

std::span<const Family> families();
/// By the family that the config names.
Architecture read_family(ConfigReader& options);

/// Applies what a family's own config cannot say.
void apply_changes(Architecture& architecture, ConfigReader& changes);

/// Shares the width evenly among the heads, each with its own keys, and checks the sizes.
void split_into_heads(ModelConfig& config, const std::string& file);
/// Throws unless the sizes fit each other and the attention kernel.
void check_sizes(const ModelConfig& config, const std::string& file);

}  // namespace grille

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/families/tensor_names.h"
#include "model/loading/config_options.h"
#include "offered/model/architecture.h"

namespace grille {

/// What a family's config calls one of a recipe's keys.
struct ConfigKey {
  std::string_view recipe;
  std::string_view config;
};

/// One file. Where an option is absent, `read` gives it the value that it has in transformers.
struct Family {
  std::string_view model_types;  // with a space between each two
  Architecture (*read)(const io::KeyReader& options, const Observer& observer);
  std::span<const ConfigKey> keys;  // of the first type; empty if no recipe can start one
};

extern const Family bert_family, bloom_family, distilbert_family, gemma_family, gpt2_family, llama_family,
    modernbert_family, mpnet_family, xlnet_family;

/// For `TensorNames`, where a head over the vocabulary has two names for its bias, as BERT's has.
void modernise_bert(io::TensorMap& tensors, const ModelConfig& config);
void store_bert(io::TensorMap& tensors, const ModelConfig& config);

/// By the family that the config names.
Architecture read_family(const io::KeyReader& options, const Observer& observer);

/// Applies what a family's own config cannot say.
void apply_changes(Architecture& architecture, const io::KeyReader& changes);

/// Shares the width evenly among the heads, each with its own keys, and checks the sizes.
void split_into_heads(ModelConfig& config, const std::string& file);
/// Throws unless the sizes fit each other and the attention kernel.
void check_sizes(const ModelConfig& config, const std::string& file);

}  // namespace grille

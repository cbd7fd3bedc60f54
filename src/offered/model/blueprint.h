#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "grille/io/checkpoint.h"
#include "grille/io/model_files.h"
#include "offered/model/architecture.h"

namespace grille {

/// A model as it is stored, in whatever format, brought to one form.
// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
struct Blueprint {
  std::string source;                                 // for messages
  std::string config_file;                            // likewise
  nlohmann::json base;                                // its family's config.json, as for a language model
  nlohmann::json changes = nlohmann::json::object();  // what that cannot say
  std::vector<Token> stop_tokens;
  io::Weights weights;  // under the names that the family's language model has
  bool is_llama2c = false;
  bool is_adapter_base = false;  // transformers loads `source` as this very model
  std::string adapted;           // the base, if `source` is an adapter
  bool skips_pads = true;        // a causal head on the last token passes over pads, as transformers' does
  nlohmann::json generation_config = nullptr;
};

/// grille writes this beside a head that skips pads. Version 0.1.0 wrote none, and its heads skip none.
constexpr const char* skips_pads_key = "skips_pads";

/// transformers' names for each `Problem`.
constexpr std::string_view problem_types =
    "single_label_classification multi_label_classification regression";

constexpr std::string_view poolings = "last first mean none";
std::string_view name_of(Pooling pooling);

/// The version of config.json for a model that transformers cannot run.
constexpr int64_t model_format = 1;
/// Its weights have a name that transformers does not look for.
constexpr std::string_view own_weights_file = "grille.safetensors";

/// `source` is a hub name, a folder, or a llama2.c checkpoint file. A config is refused before any weights
/// are downloaded.
Blueprint read_blueprint(const std::string& source, const Observer& observer);
/// If the folder has one. Its stop tokens replace the config's.
void read_generation_config(const io::ModelFiles& files, Blueprint& model);
Blueprint read_llama2c_blueprint(const std::filesystem::path& path);

/// A new model of a family. `keys` are those of a recipe's [model]; what the family's config cannot say
/// becomes a change.
Blueprint new_blueprint(const std::string& family, nlohmann::json keys, const std::string& source);

/// Removes the weights of the projection that a head of labels ends with.
void drop_label_weights(Blueprint& blueprint);

Architecture architecture_of(const Blueprint& blueprint, const Observer& observer = {});

}  // namespace grille

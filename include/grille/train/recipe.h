#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

/// The fields are the keys of a recipe's TOML file, which docs/reference/recipe.md lists. One that is empty
/// has its default.
namespace grille::train {

using Count = std::optional<int64_t>;
using Number = std::optional<double>;
using Switch = std::optional<bool>;
using Text = std::optional<std::string>;

struct ModelRecipe {
  Text from;
  Text family;
  Count width;
  Count layers;
  Count heads;
  Count kv_heads;
  Count head_dim;
  Count ffn;
  Count max_length;
  Count vocab_size;
  Text norm;
  Text norm_place;
  Switch gated;
  Text activation;
  Switch bias;
  Switch tied;
  Switch residual;
  Switch attention_output;
  Text positions;
  Number rope_theta;
  // These may also be given with `from`.
  Switch stablemask;
  std::vector<double> gamma;
  Count horizon;
  Switch sinks;
  Switch urpe;
  Count prefix_tokens;
  Switch prefix_learnable;
  Text pooling;
  Number dropout;
  Number attention_dropout;
  Number init_std;
  Text problem = {};
};

struct LoraRecipe {
  Count rank;
  Number alpha;
  std::vector<std::string> targets;
};

struct TargetsRecipe {
  Number share;
  Switch spans;
};

struct PermutationRecipe {
  Count orders;
  Text context;
  Text query_reads;
  Count memory;
};

struct DataRecipe {
  Text train;  // both may name shards (io/shards.h)
  Text valid;
  Text synthetic;
  Text tokenizer;
  Count vocab_size;
  Switch lowercase;
  Count length;
  Text format;
  Text separator;
  Text text_column;
  Text label_column;
  Text encoding;
  std::vector<std::string> labels;
  std::vector<std::string> label_values;
  Switch eos;
  Switch pack;
  Switch shuffle;
  Text padding;
  Text cache;
  Switch special_tokens;
  Text pair_column = {};
  Text loss = {};
};

struct TrainRecipe {
  Count steps;
  Count epochs;
  Count batch;
  Count accumulate;
  Number lr;
  Number final_lr;
  Count warmup;
  Text schedule;
  std::vector<double> betas;
  Number epsilon;
  Number weight_decay;
  Number clip;
  Count eval_every;
  Count eval_batches;
  Count save_every;
  Text keep;
  Text precision = {};
};

struct Recipe {
  std::string source = "recipe";  // for messages
  Count seed;
  Text objective;
  std::vector<std::string> mask;  // they repeat over the layers
  Switch allow_leak;
  Count unscored;
  ModelRecipe model;
  LoraRecipe lora;
  DataRecipe data;
  TrainRecipe train;
  TargetsRecipe targets;
  PermutationRecipe permutation;
};

/// Each override is "key=value", as in "train.steps=50". Paths are taken from the recipe's folder; one in an
/// override, first from the current folder.
Recipe read_recipe(const std::filesystem::path& path, std::span<const std::string> overrides = {});

struct KeyHelp {
  std::string name;
  std::string fallback;  // as TOML; empty if there is none, or if the meaning gives it
  std::string meaning;
  std::vector<std::string> choices;
};

std::vector<KeyHelp> help_on_keys();
/// A line for each key, with its default and its meaning.
std::string describe_keys();

}  // namespace grille::train

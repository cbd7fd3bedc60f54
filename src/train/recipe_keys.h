#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>
#include <variant>
#include <vector>

#include "grille/train/recipe.h"

namespace grille::train {

struct Key {
  std::string_view name;  // "train.steps"
  std::variant<Count*, Number*, Switch*, Text*, std::vector<double>*, std::vector<std::string>*> field;
  double least = 0;  // of a number
};

/// What a resumed run may change. Files are known by their contents, so a run may move.
constexpr std::string_view free_keys =
    "model.from data.train data.valid data.tokenizer data.cache train.steps train.epochs train.save_every";

std::vector<Key> keys_of(Recipe& recipe);

struct Settings;
/// `other_keys` are those that the caller has taken from the file, to be suggested for a mistyped one.
Recipe recipe_of(const Settings& settings, std::span<const std::string_view> other_keys = {});

/// The keys that are given, by their dotted names.
nlohmann::json given_keys(Recipe recipe);

/// The other way round.
Recipe recipe_from_keys(const nlohmann::json& given);

/// Nothing for a validation after each epoch.
inline Count steps_between_validations(const Recipe& recipe) {
  const TrainRecipe& train = recipe.train;
  return train.eval_every || !train.steps ? train.eval_every : Count((*train.steps + 4) / 5);
}

inline bool fills_blanks(const Recipe& recipe) {
  return recipe.objective == "masked" || recipe.objective == "permutation";
}

inline bool has_labels(const Recipe& recipe) {
  return recipe.objective == "classify" || recipe.objective == "tag";
}

/// Throws if a key is out of range, or would have no effect.
void check_recipe(const Recipe& recipe);

}  // namespace grille::train

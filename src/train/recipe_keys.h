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

std::vector<Key> keys_of(Recipe& recipe);

struct Settings;
/// `other_keys` are those that the caller has taken from the file, to be suggested for a mistyped one.
Recipe recipe_of(const Settings& settings, std::span<const std::string_view> other_keys = {});

/// The keys that are given, by their dotted names.
nlohmann::json given_keys(Recipe recipe);

inline bool fills_blanks(const Recipe& recipe) {
  return recipe.objective == "masked" || recipe.objective == "permutation";
}

inline bool has_labels(const Recipe& recipe) {
  return recipe.objective == "classify" || recipe.objective == "tag";
}

/// Throws if a key is out of range, or would have no effect.
void check_recipe(const Recipe& recipe);

}  // namespace grille::train

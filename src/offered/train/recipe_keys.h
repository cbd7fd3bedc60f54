#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "grille/train/recipe.h"

namespace grille::train {

struct Settings;
/// `other_keys` are those that the caller has taken from the file, to be suggested for a mistyped one.
Recipe recipe_of(const Settings& settings, std::span<const std::string_view> other_keys = {});

/// The keys that have a value, by their dotted names.
nlohmann::json given_keys(Recipe recipe);

/// Throws if a key is out of range, or would have no effect.
void check_recipe(const Recipe& recipe);

/// A recipe in which each key that has a default has a value.
struct FullRecipe : Recipe {
  explicit FullRecipe(const Recipe& recipe);

  Recipe given;
};

}  // namespace grille::train

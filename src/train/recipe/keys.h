#pragma once

#include <nlohmann/json.hpp>
#include <string_view>
#include <variant>
#include <vector>

#include "offered/io/key_reader.h"
#include "offered/train/recipe_keys.h"

namespace grille::train {

/// What a key acts on, which decides whether a resumed run may change it.
enum class Affects {
  training,   // it must keep its value
  nothing,    // it is free. Files are known by their contents, so a run may move.
  new_model,  // like `structure`, and it does not apply to a pretrained one
  structure,  // together, these must give the same architecture
  corpus,     // together, these must give the same tokens
};

// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
struct Key {
  std::string_view name;  // "train.steps"
  std::variant<Count*, Number*, Switch*, Text*, std::vector<double>*, std::vector<std::string>*> field;
  nlohmann::json fallback;  // null if there is none, or if it depends on the model or the data
  std::string_view meaning;
  Affects affects = Affects::training;
  double least = 0;          // of a number
  double below = 0;          // 0 for the type's own bound
  std::string_view choices;  // of a text, with a space between each two

  /// Sets the field, unless `value` is null.
  void read(const io::KeyReader& value) const;
};

/// Every key, with the default that it has beside this recipe's others.
std::vector<Key> keys_of(Recipe& recipe);

/// The reverse of `given_keys`.
Recipe recipe_from_keys(const nlohmann::json& given);

inline bool fills_blanks(const Recipe& recipe) {
  return recipe.objective == "masked" || recipe.objective == "permutation";
}

inline bool has_labels(const Recipe& recipe) {
  return recipe.objective == "classify" || recipe.objective == "tag";
}

}  // namespace grille::train

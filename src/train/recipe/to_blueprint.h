#pragma once

#include "grille/io/data_file.h"
#include "grille/text/tokenizer.h"
#include "offered/model/blueprint.h"
#include "train/objectives/objective.h"

/// What a recipe makes of a model's blueprint.
namespace grille::train {

/// A new model.
Blueprint blueprint_for(const FullRecipe& recipe, const Tokenizer& tokenizer, int64_t length);

// These apply to pretrained models too.
void name_special_tokens(Blueprint& blueprint, const SpecialTokens& special);
void change_objective(const FullRecipe& recipe, const Tokenizer& tokenizer, Blueprint& blueprint);
void change_attention(const FullRecipe& recipe, int64_t length, nlohmann::json& changes);
/// An encoder gets the head that its family has in transformers, unless it pools otherwise or `is_linear`.
/// Without a `pooling` there is none.
std::optional<LabelHead> choose_head(const FullRecipe& recipe, const std::optional<std::string>& pooling,
                                     const Architecture& model, bool is_linear);
void change_head(Blueprint& blueprint, const std::optional<LabelHead>& head, const io::Labels& labels,
                 const Observer& observer);

}  // namespace grille::train

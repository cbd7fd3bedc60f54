#pragma once

#include <array>

#include "grille/model/language_model.h"
#include "offered/train/run.h"
#include "study/measurement.h"

namespace grille::study {

constexpr std::array<std::string_view, 9> study_metrics = {"loss",
                                                           "train_loss",
                                                           "perplexity",
                                                           "accuracy",
                                                           "prefix_accuracy",
                                                           "loss_by_position",
                                                           "first_token_attention",
                                                           "punctuation_attention",
                                                           "row_sum"};

/// Runs a model on a recipe's validation batches, under the recipe's masks. Without validation data it takes
/// the first training batch, for the pictures alone.
Measurement measure_held_out(const LanguageModel& language_model, const train::Recipe& recipe,
                             const Observer& observer);

}  // namespace grille::study

#pragma once

#include "grille/infer/evaluation.h"
#include "offered/io/answer_rows.h"

namespace grille {

/// The perplexity of the answers alone, as training scores them.
Perplexity measure_answers(const LanguageModel& language_model, std::span<const io::AnswerRow> rows,
                           const EvaluationOptions& options, const Observer& observer);

// What it shares with the perplexity of running text.
struct WindowTotal {
  double loss = 0;
  int64_t tokens = 0;
};
/// `position` is that of the first prediction.
void add_scores(const ChoiceScore& scores, int64_t position, WindowTotal& window, Perplexity& result);
void finish_perplexity(Perplexity& result, std::span<const WindowTotal> windows);

int64_t usual_window_length(const ModelConfig& config);
/// Throws if the model has no positions for `length`, and warns if it was not trained for them.
void check_window_length(const ModelConfig& config, int64_t length, const Observer& observer);

}  // namespace grille

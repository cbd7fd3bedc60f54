#pragma once

#include <span>
#include <string>

#include "grille/infer/accuracy.h"
#include "grille/infer/classify.h"

namespace grille::report {

/// The accuracy with its interval, the majority-class baseline and the confusion matrix.
std::string accuracy_as_text(const Accuracy& accuracy, std::span<const std::string> labels);

struct Predictions {
  const Classification& result;
  std::span<const std::string> labels;
  std::span<const std::string> texts;
  std::span<const std::optional<int>> gold;  // may be empty
  Measures measures = {};                    // of a regression, or of several labels
};

std::string measures_as_text(const Measures& measures);

/// For a person: each text, shortened, with its label and that label's share of the labels' probability.
std::string predictions_as_table(const Predictions& predictions);
/// One `index ||| text` line for each text. A line break inside a text becomes a space.
std::string predictions_as_lines(const Predictions& predictions);
/// One object for each text, with `text`, `prediction`, `predicted_label`, `gold_label` and `scores`.
std::string predictions_as_json_lines(const Predictions& predictions);
/// A header, then the prediction, its label, the gold label, each score and the text. `separator` is ',' or
/// '\t'.
std::string predictions_as_csv(const Predictions& predictions, char separator);
/// One object, with the accuracy and all predictions and scores.
std::string predictions_as_json(const Predictions& predictions, const std::optional<Accuracy>& accuracy);
/// The form that a file's `extension`, such as ".csv", calls for; else lines.
std::string predictions_as_file(const Predictions& predictions, const std::optional<Accuracy>& accuracy,
                                std::string_view extension);

}  // namespace grille::report

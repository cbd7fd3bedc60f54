#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/observer.h"

namespace grille {

struct Estimate {
  double value = 0;
  std::optional<double> standard_error;  // nothing for one sample
};

// Both give nothing for no samples.
std::optional<Estimate> mean_of(std::span<const double> samples);
/// The exponential of the mean, with its error by the delta method.
std::optional<Estimate> perplexity_of(std::span<const double> losses);

/// The 95% interval of a share of `count` rows.
std::pair<double, double> wilson_interval(double share, int64_t count);

/// Predictions against gold labels, over the rows that have one.
struct Accuracy {
  int64_t labelled = 0;
  int64_t correct = 0;
  double value = 0;
  double low = 0;  // Wilson's 95% interval
  double high = 0;
  int majority_label = 0;
  double majority_baseline = 0;                 // the accuracy of always answering that label
  std::vector<std::vector<int64_t>> confusion;  // [gold, predicted]
};

/// Nothing when no row has a label. Warns when only some have one, and when all gold labels are the same.
std::optional<Accuracy> measure_accuracy(std::span<const int> predictions,
                                         std::span<const std::optional<int>> gold, int label_count,
                                         const Observer& observer = {});

/// Measures by name, such as "pearson", in the order in which to show them.
using Measures = std::vector<std::pair<std::string, double>>;

/// "pearson", "spearman" and "mean_squared_error" over the rows that have a gold number. A correlation with a
/// constant is NaN.
Measures measure_regression(std::span<const double> predicted, std::span<const std::optional<double>> gold);
/// "micro_f1", "macro_f1" over the labels that occur, and "exact_match".
Measures measure_label_sets(std::span<const std::vector<int>> predicted,
                            std::span<const std::vector<int>> gold);

}  // namespace grille

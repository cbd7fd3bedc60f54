#pragma once

#include <cstdint>
#include <optional>
#include <span>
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

}  // namespace grille

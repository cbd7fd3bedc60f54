#include "grille/infer/accuracy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille {

std::optional<Estimate> mean_of(std::span<const double> samples) {
  if (samples.empty()) return std::nullopt;
  const auto count = static_cast<double>(samples.size());
  Estimate mean{std::accumulate(samples.begin(), samples.end(), 0.0) / count};
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean.value) * (sample - mean.value);
  if (count > 1) mean.standard_error = std::sqrt(squares / (count - 1) / count);
  return mean;
}

std::optional<Estimate> perplexity_of(std::span<const double> losses) {
  std::optional<Estimate> estimate = mean_of(losses);
  if (estimate) estimate->value = std::exp(estimate->value);
  if (estimate && estimate->standard_error) *estimate->standard_error *= estimate->value;
  return estimate;
}

std::pair<double, double> wilson_interval(double fraction, int64_t count) {
  constexpr double z = 1.959963984540054;
  const auto rows = static_cast<double>(count);
  const double centre = fraction + z * z / (2 * rows);
  const double margin = z * std::sqrt(fraction * (1 - fraction) / rows + z * z / (4 * rows * rows));
  return {std::clamp((centre - margin) / (1 + z * z / rows), 0.0, fraction),
          std::clamp((centre + margin) / (1 + z * z / rows), fraction, 1.0)};
}

std::optional<Accuracy> measure_accuracy(std::span<const int> predictions,
                                         std::span<const std::optional<int>> gold, int label_count,
                                         const Observer& observer) {
  if (predictions.size() != gold.size()) {
    fail("accuracy: there are {} predictions for {} rows.", predictions.size(), gold.size());
  }
  if (label_count < 1) fail("accuracy: there are no labels.");
  Accuracy result;
  result.confusion.assign(label_count, std::vector<int64_t>(label_count));
  std::vector<int64_t> gold_counts(label_count);
  for (size_t row = 0; row < gold.size(); ++row) {
    if (!gold[row]) continue;
    for (const int label : {*gold[row], predictions[row]}) {
      if (label < 0 || label >= label_count)
        fail("accuracy: {} is not one of {} labels.", label, label_count);
    }
    ++result.confusion[*gold[row]][predictions[row]];
    ++gold_counts[*gold[row]];
    ++result.labelled;
    if (*gold[row] == predictions[row]) ++result.correct;
  }
  if (result.labelled == 0) return std::nullopt;

  const auto rows = static_cast<double>(result.labelled);
  result.value = static_cast<double>(result.correct) / rows;
  std::tie(result.low, result.high) = wilson_interval(result.value, result.labelled);
  const auto majority = std::ranges::max_element(gold_counts);
  result.majority_label = static_cast<int>(majority - gold_counts.begin());
  result.majority_baseline = static_cast<double>(*majority) / rows;

  if (result.labelled < std::ssize(gold)) {
    observer.warn(fmt::format("only {} of {} rows have a label; the accuracy counts those.", result.labelled,
                              gold.size()));
  }
  if (*majority == result.labelled && result.labelled > 1) {
    observer.warn(
        fmt::format("every gold label is the same (label number {}), so the accuracy only counts how often "
                    "that one answer was given. The labels may be placeholders.",
                    result.majority_label));
  }
  return result;
}

Measures measure_regression(std::span<const double> predicted, std::span<const std::optional<double>> gold) {
  std::vector<double> given;
  std::vector<double> wanted;
  double squares = 0;
  for (size_t row = 0; row < gold.size(); ++row) {
    if (gold[row])
      squares += std::pow(given.emplace_back(predicted[row]) - wanted.emplace_back(*gold[row]), 2);
  }
  if (wanted.empty()) return {};
  // Equal numbers share the mean of their ranks.
  const auto ranks_of = [](const std::vector<double>& values) {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    return map_to_vector(values, [&](double value) {
      const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), value);
      return static_cast<double>((first - sorted.begin()) + (end - sorted.begin())) / 2;
    });
  };
  const auto correlation = [](std::vector<double> one, std::vector<double> other) {
    for (std::vector<double>* values : {&one, &other}) {
      const double mean = mean_of(*values)->value;
      for (double& value : *values) value -= mean;
    }
    const auto dot = [](const std::vector<double>& x, const std::vector<double>& y) {
      return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
    };
    return dot(one, other) / std::sqrt(dot(one, one) * dot(other, other));
  };
  return {{"pearson", correlation(given, wanted)},
          {"spearman", correlation(ranks_of(given), ranks_of(wanted))},
          {"mean_squared_error", squares / static_cast<double>(wanted.size())}};
}

Measures measure_label_sets(std::span<const std::vector<int>> predicted,
                            std::span<const std::vector<int>> gold) {
  std::map<int, std::pair<double, double>> counts;  // of a label: twice its hits, and its uses on both sides
  double exact = 0;
  for (size_t row = 0; row < gold.size(); ++row) {
    const std::set<int> wanted(gold[row].begin(), gold[row].end());
    for (const int label : wanted) ++counts[label].second;
    for (const int label : predicted[row])
      counts[label] = {counts[label].first + (wanted.contains(label) ? 2 : 0), counts[label].second + 1};
    exact += std::ranges::equal(wanted, predicted[row]) ? 1 : 0;
  }
  if (std::ranges::all_of(gold, &std::vector<int>::empty)) return {};
  double hits = 0;
  double uses = 0;
  double macro = 0;
  for (const auto& [label, own] : counts) {
    hits += own.first;
    uses += own.second;
    macro += own.first / own.second / static_cast<double>(counts.size());
  }
  return {{"micro_f1", hits / uses},
          {"macro_f1", macro},
          {"exact_match", exact / static_cast<double>(gold.size())}};
}

}  // namespace grille

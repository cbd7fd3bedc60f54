#include "grille/study/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "grille/infer/accuracy.h"

namespace grille::study {
namespace {

Interval t_interval(std::span<const double> samples) {
  if (samples.size() < 2) return std::nullopt;
  double low = 0;
  double high = 13;  // above the quantile of one degree, which is the largest
  while (high - low > 1e-12) {
    const double middle = (low + high) / 2;
    (student_p(middle, std::ssize(samples) - 1) > 0.05 ? low : high) = middle;
  }
  const Estimate mean = *mean_of(samples);
  return std::pair(mean.value - low * *mean.standard_error, mean.value + low * *mean.standard_error);
}

/// Agresti and Min, 2005: Wald's interval, after adding a half to each of the four counts.
Interval paired_shares_interval(std::span<const double> differences) {
  const double count = static_cast<double>(differences.size()) + 2;
  const double wins = static_cast<double>(std::ranges::count(differences, 1.0)) + 0.5;
  const double losses = static_cast<double>(std::ranges::count(differences, -1.0)) + 0.5;
  const double spread =
      1.959963984540054 * std::sqrt(wins + losses - (wins - losses) * (wins - losses) / count);
  return std::pair((wins - losses - spread) / count, (wins - losses + spread) / count);
}

std::vector<double> item_differences(const Score& one, const Score& other) {
  std::vector<double> differences(one.items.size() == other.items.size() ? one.items.size() : 0);
  for (size_t item = 0; item < differences.size(); ++item)
    differences[item] = one.items[item] - other.items[item];
  return differences;
}

}  // namespace

double mcnemar_p(int64_t only_one, int64_t only_other) {
  const auto count = static_cast<double>(only_one + only_other);
  double log_term = -count * std::numbers::ln2;
  double tail = 0;
  for (int64_t wins = 0; wins <= std::min(only_one, only_other); ++wins) {
    tail += std::exp(log_term);
    log_term += std::log((count - static_cast<double>(wins)) / static_cast<double>(wins + 1));
  }
  return std::min(1.0, 2 * tail);
}

// The finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
double student_p(double t, int64_t degrees) {
  const double angle = std::atan(std::abs(t) / std::sqrt(static_cast<double>(degrees)));
  const double cosine = std::cos(angle);
  const bool is_odd = degrees % 2 == 1;
  double term = is_odd ? cosine : 1;
  double sum = 0;
  for (int64_t power = is_odd ? 1 : 0; power < degrees - 1; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  const double within =
      is_odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
  return std::max(0.0, 1 - within);
}

Summary summarise(std::span<const Score> seeds) {
  Summary summary;
  for (const Score& seed : seeds) summary.values.push_back(seed.value);
  summary.mean = mean_of(summary.values)->value;
  const Score& first = seeds[0];
  if (seeds.size() == 1 && first.is_share && !first.items.empty())
    summary.interval = wilson_interval(first.value, std::ssize(first.items));
  else
    summary.interval = t_interval(seeds.size() > 1 ? summary.values : first.items);
  summary.items = std::ssize(first.items);
  if (!summary.interval) return summary;
  auto& [low, high] = *summary.interval;
  if (seeds.size() == 1 && first.is_exponential) {
    for (double* end : {&low, &high}) *end = first.value * std::exp(*end / first.value - 1);
  }
  low = std::max(0.0, low);
  if (first.is_share) high = std::min(1.0, high);
  return summary;
}

Difference compare(std::span<const Score> arm, std::span<const Score> baseline) {
  Difference difference;
  std::vector<double> samples;
  for (size_t seed = 0; seed < std::max(arm.size(), baseline.size()); ++seed) {
    const Score& one = arm[seed % arm.size()];
    const Score& other = baseline[seed % baseline.size()];
    samples.push_back(one.value - other.value);
    const std::vector<double> items = item_differences(one, other);
    if (one.is_share && !items.empty())
      difference.mcnemar.push_back(
          mcnemar_p(std::ranges::count(items, 1.0), std::ranges::count(items, -1.0)));
  }
  difference.mean = mean_of(samples)->value;
  const bool has_seeds = samples.size() > 1;
  if (!has_seeds) samples = item_differences(arm[0], baseline[0]);
  difference.interval = t_interval(samples);
  if (!difference.interval) return difference;
  if (!has_seeds && !difference.mcnemar.empty()) {
    difference.test = "exact McNemar";
    difference.p = difference.mcnemar[0];
    if (std::ranges::count(samples, 0.0) < std::ssize(samples))
      difference.interval = paired_shares_interval(samples);
  } else {
    const Estimate mean = *mean_of(samples);
    difference.test = has_seeds ? "paired t over seeds" : "paired t over items";
    difference.p =
        mean.value == 0 ? 1 : student_p(mean.value / *mean.standard_error, std::ssize(samples) - 1);
  }
  if (arm[0].is_share)
    difference.interval = {std::max(-1.0, difference.interval->first),
                           std::min(1.0, difference.interval->second)};
  return difference;
}

}  // namespace grille::study

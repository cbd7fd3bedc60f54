#include "grille/study/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "grille/infer/accuracy.h"

namespace grille::study {
namespace {

Interval t_interval(std::span<const double> samples) {
  if (samples.size() < 2) return std::nullopt;
  const Estimate mean = *mean_of(samples);
  const boost::math::students_t t(static_cast<double>(samples.size() - 1));
  const double margin = quantile(t, 0.975) * *mean.standard_error;
  return std::pair(mean.value - margin, mean.value + margin);
}

/// Agresti and Min, 2005: Wald's interval, after adding a half to each of the four counts.
Interval paired_shares_interval(std::span<const double> differences) {
  const double count = static_cast<double>(differences.size()) + 2;
  const double wins = static_cast<double>(std::ranges::count(differences, 1.0)) + 0.5;
  const double losses = static_cast<double>(std::ranges::count(differences, -1.0)) + 0.5;
  const double margin =
      1.959963984540054 * std::sqrt(wins + losses - (wins - losses) * (wins - losses) / count);
  return std::pair((wins - losses - margin) / count, (wins - losses + margin) / count);
}

std::vector<double> item_differences(const Score& one, const Score& other) {
  std::vector<double> differences(one.items.size() == other.items.size() ? one.items.size() : 0);
  for (size_t item = 0; item < differences.size(); ++item)
    differences[item] = one.items[item] - other.items[item];
  return differences;
}

}  // namespace

std::vector<double> holm(std::span<const double> p) {
  std::vector<size_t> order(p.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return p[index]; });
  std::vector<double> corrected(p.size());
  double most = 0;
  for (size_t rank = 0; rank < p.size(); ++rank) {
    most = std::max(most, p[order[rank]] * static_cast<double>(p.size() - rank));
    corrected[order[rank]] = std::min(1.0, most);
  }
  return corrected;
}

double mcnemar_p(int64_t only_one, int64_t only_other) {
  const boost::math::binomial coin(static_cast<double>(only_one + only_other));
  return std::min(1.0, 2 * cdf(coin, static_cast<double>(std::min(only_one, only_other))));
}

double student_p(double t, int64_t degrees) {
  if (std::isnan(t)) return 0;  // Boost would throw
  return 2 * cdf(boost::math::students_t(static_cast<double>(degrees)), -std::abs(t));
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

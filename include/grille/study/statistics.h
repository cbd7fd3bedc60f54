#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace grille::study {

/// One metric of one run. None is negative.
struct Score {
  double value = 0;
  std::vector<double> items;    // samples whose mean is the value, or none
  bool is_share = false;        // it lies between 0 and 1, and its items are 0 or 1
  bool is_exponential = false;  // of a mean: its interval is found on the log scale
};

using Interval = std::optional<std::pair<double, double>>;  // of 95%

struct Summary {
  double mean = 0;  // in a study, NaN if a run diverged
  Interval interval;
  std::vector<double> values;
  int64_t items = 0;  // of each run; 0 if the metric has none
};

struct Difference {
  double mean = 0;
  Interval interval;
  std::optional<double> p;      // two-sided
  std::string test;             // "paired t over seeds", "exact McNemar", "paired t over items", or empty
  std::vector<double> mcnemar;  // for predictions, each seed's p
  std::optional<double> holm_p = {};  // in a study, p corrected for the other comparisons
};

/// With several seeds those are the samples, and with one its items.
Summary summarise(std::span<const Score> seeds);
/// `arm` minus `baseline`, paired likewise. A side with one score has it in every seed.
Difference compare(std::span<const Score> arm, std::span<const Score> baseline);

/// Holm's step-down correction (1979), in the same order. The chance that any true null gets one below a
/// level is at most that level.
std::vector<double> holm(std::span<const double> p);

/// From the counts of items that only the one, and only the other, gets right.
double mcnemar_p(int64_t only_one, int64_t only_other);
/// The probability that Student's t lies further from 0 than `t`.
double student_p(double t, int64_t degrees);

}  // namespace grille::study

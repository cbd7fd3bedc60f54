#pragma once

#include "grille/study/study.h"
#include "report/table.h"

namespace grille::report {

/// One metric of one arm.
struct MetricRow {
  const study::Arm* arm;
  const study::Metric* metric;
  int places;  // after the point; the same for all arms

  std::string number(double value) const;
  std::string range(const study::Interval& interval) const;
  std::string difference() const;
};

std::string full_name(const study::Arm& arm);

/// For each metric, the primary ones first, the arms that have it.
std::vector<std::vector<MetricRow>> rows_by_metric(const study::Results& results);
Table study_table(const study::Results& results);
/// How the intervals and verdicts were made, and the metrics' flaws.
std::vector<std::string> study_notes(const study::Results& results);

/// Each of these has only its header, or less, if there is nothing to show.
Table cost_table(const study::Results& results);
Table search_table(const study::Results& results);
constexpr std::string_view cost_note =
    "What a run costs, as the mean over the seeds. Pairs are summed over layers and heads.";
constexpr std::string_view search_note = "The search's validation loss at each learning rate.";

/// The cells of a grid with a row for each difference: its arms, its interval drawn, and its figures.
std::string differences_as_html(const study::Results& results);

}  // namespace grille::report

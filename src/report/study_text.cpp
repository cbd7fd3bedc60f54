#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "grille/report/console.h"
#include "grille/report/study.h"
#include "report/study_summary.h"

namespace grille::report {
namespace {

std::string p_as_text(const std::optional<double>& p) {
  return !p ? "" : *p < 0.001 ? "<0.001" : fmt::format("{:.{}f}", *p, *p < 0.1 ? 3 : 2);
}

std::vector<std::string> cells_of(const MetricRow& row) {
  const study::Metric& metric = *row.metric;
  const study::Difference difference = metric.difference.value_or(study::Difference());
  std::string verdict =
      row.arm->name == row.arm->baseline && metric.verdict.empty() ? "baseline" : metric.verdict;
  if (verdict == "higher" || verdict == "lower") verdict += " than " + row.arm->baseline;
  if (difference.p.value_or(1) < 0.05 && difference.holm_p >= 0.05) verdict += ", but not after correction";
  return {metric.name,
          row.arm->name,
          row.number(metric.summary.mean),
          row.range(metric.summary.interval),
          row.difference(),
          row.range(difference.interval),
          p_as_text(difference.p),
          p_as_text(difference.holm_p),
          verdict};
}

std::string titled(std::string_view note, const Table& table) {
  return table.size() > 1 ? fmt::format("\n{}\n{}", note, table_as_text(table)) : "";
}

}  // namespace

std::string MetricRow::number(double value) const {
  if (std::abs(value) < std::pow(10, -places) / 2) value = 0;  // never -0
  return std::isnan(value)       ? ""
         : std::abs(value) < 1e9 ? fmt::format("{:.{}f}", value, places)
                                 : fmt::format("{:.2e}", value);
}

std::string MetricRow::range(const study::Interval& interval) const {
  return interval ? fmt::format("[{}, {}]", number(interval->first), number(interval->second)) : "";
}

std::string MetricRow::difference() const {
  if (!metric->difference) return "";
  const std::string text = number(metric->difference->mean);
  return text.starts_with('-') ? text : "+" + text;
}

std::string full_name(const study::Arm& arm) {
  return arm.case_name.empty() ? arm.name : arm.case_name + "/" + arm.name;
}

std::vector<std::vector<MetricRow>> rows_by_metric(const study::Results& results) {
  std::vector<std::vector<MetricRow>> groups;
  for (const study::Arm& arm : results.arms) {
    for (const study::Metric& metric : arm.metrics) {
      const auto group =
          std::ranges::find_if(groups, [&](const auto& rows) { return rows[0].metric->name == metric.name; });
      if (group == groups.end())
        groups.push_back({{&arm, &metric, std::abs(metric.summary.mean) >= 10 ? 2 : 4}});
      else
        group->push_back({&arm, &metric, group->front().places});
    }
  }
  std::ranges::stable_partition(groups, [](const auto& rows) { return rows[0].metric->is_primary; });
  return groups;
}

Table study_table(const study::Results& results) {
  Table table = {
      {"metric", "arm", "mean", "95% interval", "difference", "95% interval", "p", "Holm", "verdict"}};
  for (const std::vector<MetricRow>& rows : rows_by_metric(results)) {
    for (const MetricRow& row : rows) {
      table.push_back(cells_of(row));
      if (&row != rows.data()) table.back()[0].clear();
    }
  }
  return table;
}

std::vector<std::string> study_notes(const study::Results& results) {
  std::set<std::string> tests;
  std::set<std::string> flaws;
  int64_t primary = 0;
  int64_t others = 0;
  for (const study::Arm& arm : results.arms) {
    for (const study::Metric& metric : arm.metrics) {
      if (!metric.flaw.empty()) flaws.insert(fmt::format("{}: {}.", metric.name, metric.flaw));
      if (!metric.difference || !metric.difference->p) continue;
      tests.insert(metric.difference->test);
      if (metric.difference->holm_p) ++(metric.is_primary ? primary : others);
    }
  }
  std::vector<std::string> notes(flaws.begin(), flaws.end());
  notes.push_back(results.seeds.size() > 1
                      ? fmt::format("The intervals are over {} seeds.", results.seeds.size())
                  : results.seeds.empty()
                      ? "The intervals are over the test items."
                      : "With one seed, an interval covers the test items but not the luck of training.");
  if (!tests.empty())
    notes.back() +=
        fmt::format(" A difference is within the noise if p is 0.05 or more ({}).", fmt::join(tests, "; "));
  if (others > 0)
    notes.push_back(fmt::format(
        "Holm is p corrected within two groups of comparisons: the primary ones ({}) and the others ({}).",
        primary, others));
  else if (primary > 1)
    notes.push_back(fmt::format("Holm is p corrected for the {} comparisons.", primary));
  return notes;
}

std::string study_as_text(const study::Results& results) {
  return fmt::format("{}\n\n{}\n{}\n{}{}", printable(results.title), table_as_text(study_table(results)),
                     fmt::join(study_notes(results), "\n"), titled(search_note, search_table(results)),
                     titled(cost_note, cost_table(results)));
}

}  // namespace grille::report

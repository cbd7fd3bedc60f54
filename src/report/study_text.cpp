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

std::vector<std::string> row_of(const study::Arm& arm, const study::Metric& metric, int places) {
  const auto shown = [&](double value) {
    return std::abs(value) < std::pow(10, -places) / 2 ? 0 : value;
  };  // never -0
  const auto number = [&](double value) {
    return std::isnan(value)       ? ""
           : std::abs(value) < 1e9 ? fmt::format("{:.{}f}", shown(value), places)
                                   : fmt::format("{:.2e}", value);
  };
  const auto range = [&](const study::Interval& interval) {
    return interval ? fmt::format("[{}, {}]", number(interval->first), number(interval->second)) : "";
  };
  std::vector<std::string> row = {
      metric.name, arm.name,      number(metric.summary.mean), range(metric.summary.interval), "", "",
      "",          metric.verdict};
  if (const auto& difference = metric.difference) {
    row[4] = (shown(difference->mean) < 0 ? "" : "+") + number(difference->mean);
    row[5] = range(difference->interval);
    if (difference->p)
      row[6] = *difference->p < 0.001 ? "<0.001"
                                      : fmt::format("{:.{}f}", *difference->p, *difference->p < 0.1 ? 3 : 2);
    if (metric.verdict == "higher" || metric.verdict == "lower") row[7] += " than " + arm.baseline;
  }
  if (arm.name == arm.baseline && row[7].empty()) row[7] = "baseline";
  return row;
}

}  // namespace

Table study_table(const study::Results& results) {
  Table table = {{"metric", "arm", "mean", "95% interval", "difference", "95% interval", "p", "verdict"}};
  std::set<std::string> shown;
  for (const study::Arm& first : results.arms) {
    for (const study::Metric& wanted : first.metrics) {
      if (!shown.insert(wanted.name).second) continue;
      const size_t start = table.size();
      for (const study::Arm& arm : results.arms) {
        const auto metric = std::ranges::find(arm.metrics, wanted.name, &study::Metric::name);
        if (metric == arm.metrics.end()) continue;
        table.push_back(row_of(arm, *metric, std::abs(wanted.summary.mean) >= 10 ? 2 : 4));
        if (table.size() > start + 1) table.back()[0].clear();
      }
    }
  }
  return table;
}

std::vector<std::string> study_notes(const study::Results& results) {
  std::set<std::string> tests;
  std::set<std::string> flaws;
  int64_t count = 0;
  for (const study::Arm& arm : results.arms) {
    for (const study::Metric& metric : arm.metrics) {
      if (!metric.flaw.empty()) flaws.insert(fmt::format("{}: {}.", metric.name, metric.flaw));
      if (!metric.difference || !metric.difference->p) continue;
      tests.insert(metric.difference->test);
      ++count;
    }
  }
  std::vector<std::string> notes(flaws.begin(), flaws.end());
  notes.push_back(results.seeds.size() > 1
                      ? fmt::format("The intervals are over {} seeds.", results.seeds.size())
                  : results.seeds.empty()
                      ? "The intervals are over the test items."
                      : "With one seed, an interval covers the test items but not the luck of training.");
  if (count > 0)
    notes.back() +=
        fmt::format(" A difference is within the noise if p is 0.05 or more ({}).", fmt::join(tests, "; "));
  if (count > 2)
    notes.push_back(
        fmt::format("p is not corrected for the {} comparisons: one in twenty passes by chance.", count));
  return notes;
}

std::string study_as_text(const study::Results& results) {
  return fmt::format("{}\n\n{}\n{}\n", printable(results.title), table_as_text(study_table(results)),
                     fmt::join(study_notes(results), "\n"));
}

}  // namespace grille::report

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/html.h"
#include "report/study_summary.h"

namespace grille::report {
namespace {

/// The metrics have their own units, so each has its own scale, with 0 in the middle.
std::string panel(const std::vector<MetricRow>& rows, bool is_marked) {
  double reach = 1e-12;
  for (const MetricRow& row : rows) {
    const study::Difference& difference = *row.metric->difference;
    const auto [low, high] = difference.interval.value_or(std::pair(difference.mean, difference.mean));
    reach = std::max({reach, std::abs(low), std::abs(high)});
  }
  const auto place = [&](double value) { return fmt::format("{:.1f}%", 50 + 47 * value / reach); };
  std::string html =
      fmt::format("<h3>{}{}</h3>\n", escape_markup(rows[0].metric->name), is_marked ? " (primary)" : "");
  for (const MetricRow& row : rows) {
    const study::Difference& difference = *row.metric->difference;
    std::string marks = R"(<line class="zero" x1="50%" x2="50%" y2="100%"/>)";
    if (difference.interval)
      marks += fmt::format(R"(<line x1="{}" x2="{}" y1="50%" y2="50%"/>)", place(difference.interval->first),
                           place(difference.interval->second));
    const std::string figure = row.difference() + " " + row.range(difference.interval);
    html += fmt::format(
        R"(<span>{0} − {1}</span><svg role="img" aria-label="{2}">{3}<circle{4} cx="{5}" cy="50%" r="5"/></svg><span>{2}</span>)"
        "\n",
        escape_markup(row.arm->name), escape_markup(row.arm->baseline), figure, marks,
        difference.holm_p.value_or(1) < 0.05 ? "" : R"( class="open")", place(difference.mean));
  }
  return html;
}

}  // namespace

std::string differences_as_html(const study::Results& results) {
  std::string html;
  const std::vector<std::vector<MetricRow>> groups = rows_by_metric(results);
  for (std::vector<MetricRow> rows : groups) {
    std::erase_if(rows, [](const MetricRow& row) {
      return !row.metric->difference || row.metric->verdict == "not meaningful";
    });
    if (!rows.empty())
      html += panel(rows, rows[0].metric->is_primary && !groups.back()[0].metric->is_primary);
  }
  return html;
}

}  // namespace grille::report

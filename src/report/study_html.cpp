#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "grille/report/study.h"
#include "report/chart.h"
#include "report/html.h"
#include "report/study_summary.h"

namespace grille::report {
namespace {

std::string section(std::string_view title, std::string_view note, std::string_view style,
                    const std::string& body) {
  if (body.empty()) return "";
  return fmt::format("<h2>{}</h2>\n<p class=\"note\">{}</p>\n<div class=\"{}\">\n{}</div>\n", title, note,
                     style, body);
}

std::string study_charts(const study::Results& results) {
  std::vector<Chart> charts;
  for (const study::Arm& arm : results.arms) {
    const size_t colour = std::ranges::find(results.arms, arm.name, &study::Arm::name) - results.arms.begin();
    for (const auto& [name, curve] : arm.curves) {
      const std::string caption = (arm.case_name.empty() ? "" : arm.case_name + "/") + name;
      auto chart = std::ranges::find(charts, caption, &Chart::caption);
      if (chart == charts.end())
        chart = charts.insert(
            chart, {caption, name.ends_with("position") ? "position" : "step", {}, results.loss_lines});
      chart->lines.push_back({arm.name, colour, curve});
    }
  }
  std::ranges::stable_partition(charts, [](const Chart& chart) { return chart.x_label == "step"; });
  std::string html;
  for (const Chart& chart : charts) html += chart_as_html(chart);
  return html;
}

std::string attention_map(study::Grid map, const std::string& caption) {
  for (float& cell : map.cells) cell = std::round(32 * std::sqrt(std::clamp(cell, 0.0F, 1.0F))) / 32;
  return grid_as_html(map, caption);
}

std::string each_head(const study::Arm& arm) {
  if (arm.head_attention.empty() || (arm.head_attention.size() == 1 && arm.head_attention[0].size() == 1))
    return "";
  std::string html =
      fmt::format("<details><summary>Each layer and head of {}</summary>\n", escape_markup(full_name(arm)));
  for (size_t layer = 0; layer < arm.head_attention.size(); ++layer) {
    html += "<div class=\"panels tiny\">\n";
    for (const study::Grid& head : arm.head_attention[layer])
      html += attention_map(head, arm.attention[layer].caption + ", " + head.caption);
    html += "</div>\n";
  }
  return html + "</details>\n";
}

/// Of a deep model, four layers from the first to the last lie open.
std::string attention_maps(const study::Results& results) {
  std::string html;
  for (const study::Arm& arm : results.arms) {
    const size_t shown = std::min<size_t>(arm.attention.size(), 4);
    for (size_t index = 0; index < shown; ++index) {
      const study::Grid& map =
          arm.attention[shown > 1 ? index * (arm.attention.size() - 1) / (shown - 1) : 0];
      html += attention_map(map, full_name(arm) + ", " + map.caption);
    }
    html += each_head(arm);
  }
  return html;
}

std::string table_section(std::string_view title, std::string_view note, const Table& table) {
  return section(title, note, "", table.size() > 1 ? table_as_html(table) : "");
}

std::string mask_pictures(const study::Results& results) {
  std::vector<std::pair<const study::Grid*, std::vector<std::string>>> masks;
  for (const study::Arm& arm : results.arms) {
    for (const study::Grid& mask : arm.masks) {
      auto found =
          std::ranges::find_if(masks, [&](const auto& one) { return one.first->caption == mask.caption; });
      if (found == masks.end()) found = masks.insert(found, {&mask, {}});
      if (std::ranges::count(found->second, full_name(arm)) == 0) found->second.push_back(full_name(arm));
    }
  }
  std::string html;
  for (const auto& [mask, users] : masks) {
    const std::string who =
        users.size() == results.arms.size() ? "all arms" : fmt::format("{}", fmt::join(users, ", "));
    html += grid_as_html(*mask, mask->caption + ": " + who);
  }
  return html;
}

std::string sample_tables(const study::Results& results) {
  std::string html;
  for (const study::Arm& arm : results.arms) {
    Table table = {{"input", "expected", "predicted"}};
    for (const auto& [input, expected, predicted] : arm.samples)
      table.push_back({input, expected, predicted});
    if (!arm.samples.empty())
      html += fmt::format("<details{}><summary>{}</summary>\n{}</details>\n",
                          results.arms.size() <= 2 ? " open" : "", escape_markup(full_name(arm)),
                          table_as_html(table));
  }
  return html;
}

}  // namespace

std::string study_as_html(const study::Results& results) {
  std::string body =
      fmt::format("<h1>{}</h1>\n<p>{}</p>\n", escape_markup(results.title), escape_markup(results.about));
  body += section(
      "Differences",
      "Each arm minus its baseline, with the 95% interval. The upright line is 0, and each metric has its "
      "own scale. A dot is filled if p is below 0.05 after Holm's correction.",
      "differences", differences_as_html(results));
  body +=
      fmt::format("<h2>Results</h2>\n<div class=\"results\">{}</div>\n", table_as_html(study_table(results)));
  for (const std::string& note : study_notes(results))
    body += "<p class=\"note\">" + escape_markup(note) + "</p>\n";
  for (const std::string& warning : results.warnings)
    body += "<p class=\"bad\">Warning: " + escape_markup(warning) + "</p>\n";
  body += table_section("Learning rates", search_note, search_table(results));
  body += table_section("Cost", cost_note, cost_table(results));
  body += section("Loss", "In nats, as the mean over the seeds. A band is its 95% interval.", "panels wide",
                  study_charts(results));
  body += section("Attention",
                  "Queries run down and keys across, from position 0. The mean over heads and sequences, in "
                  "the first seed; the shade is the weight's square root.",
                  "panels small", attention_maps(results));
  body += section("Masks", "Dark is visible.", "panels small", mask_pictures(results));
  body += section("Sample predictions", "The first items, not chosen ones.", "wrap", sample_tables(results));
  std::string setting = fmt::format("grille {} on {}. The runs took {:.0f} s.", results.version,
                                    results.machine, results.seconds);
  if (!results.overrides.empty())
    setting += fmt::format(" Overrides: {}.", fmt::join(results.overrides, ", "));
  body += section("Config", escape_markup(setting), "", "<pre>" + escape_markup(results.config) + "</pre>\n");
  return html_page(results.title, body);
}

}  // namespace grille::report

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "grille/report/audit.h"
#include "report/audit_summary.h"
#include "report/html.h"

namespace grille::report {
namespace {

struct Cell {
  const char* colour = "#eaedf2";
  double depth = 1;
  std::string note;
};

constexpr const char* shown_colour = "#1d4e89";
constexpr const char* leak_colour = "#b3261e";

std::string grid_figure(int64_t length, const std::string& caption,
                        const std::function<Cell(int64_t)>& cell_at) {
  std::string svg = fmt::format("<figure><svg viewBox=\"0 0 {0} {0}\" role=\"img\" aria-label=\"{1}\">\n",
                                length, escape_markup(caption));
  for (int64_t index = 0; index < length * length; ++index) {
    const Cell cell = cell_at(index);
    svg += fmt::format(
        "<rect x=\"{0}\" y=\"{1}\" width=\".94\" height=\".94\" fill=\"{2}\" opacity=\"{3:.2f}\">"
        "<title>output {1}, token {0}: {4}</title></rect>\n",
        index % length, index / length, cell.colour, cell.depth, cell.note);
  }
  return svg + fmt::format("</svg><figcaption>{}</figcaption></figure>\n", escape_markup(caption));
}

std::string map_as_html(const audit::DependencyMap& map) {
  float largest = 0;
  for (const float size : map.sizes) largest = std::isfinite(size) ? std::max(largest, size) : largest;
  const auto declared = [&](int64_t index) -> Cell {
    if (map.declared[index] != 0) return {shown_colour, 1, "shown"};
    return map.allowed[index] != 0 ? Cell{shown_colour, 0.4, "reached through the layers"}
                                   : Cell{.note = "hidden"};
  };
  const auto measured = [&](int64_t index) -> Cell {
    const double size = map.sizes[index];
    const std::string note = fmt::format("moves by {:.2g}", size);
    const bool allowed = map.allowed[index] != 0;
    if (size == 0 || (!allowed && size <= map.limit)) return {.note = note};
    constexpr double decades = 4;
    return {allowed ? shown_colour : leak_colour,
            std::clamp(1 + std::log10(size / largest) / decades, allowed ? 0.25 : 0.6, 1.0), note};
  };
  return "<div class=\"panels\">\n" +
         grid_figure(map.length, "Declared. Pale cells are reached through the layers.", declared) +
         grid_figure(map.length,
                     fmt::format("Measured in {}, on {} tokens. The darkest moves by {:.2g}; red is a leak.",
                                 map.mode, map.length, largest),
                     measured) +
         "</div>\n";
}

using Kind = audit::ShownRow::Kind;

std::string shown_as_html(const audit::ShownRow& row) {
  constexpr const char* classes[] = {"context", "target",   "pad",
                                     "pad bad", "boundary", "note gap"};  // by kind
  std::string html = fmt::format("<p class=\"tokens\"><b>{}:</b> ", escape_markup(row.title));
  for (const auto& [kind, text] : row.pieces)
    html +=
        fmt::format("<span class=\"{}\">{}</span>", classes[static_cast<size_t>(kind)], escape_markup(text));
  return html + "</p>\n";
}

}  // namespace

std::string audit_as_html(const audit::Report& report) {
  const std::string title = "Audit of " + report.subject;
  std::string body =
      fmt::format("<h1>{}</h1>\n<p><strong class=\"{}\">{}</strong> {}</p>\n", escape_markup(title),
                  report.ok() ? "good" : "bad", audit_verdict(report), escape_markup(audit_setting(report)));
  for (const audit::Finding& finding : report.findings) {
    body += fmt::format("<section class=\"card {1}\">\n<h3>{0}: {1}</h3>\n<p>{2}</p>\n", finding.check,
                        name_of(finding.severity), escape_markup(finding.message));
    for (const auto& [name, line] : finding_lines(finding))
      body += fmt::format("<p><b>{}:</b> {}</p>\n", name, escape_markup(line));
    body += fmt::format("<pre>{}</pre>\n</section>\n", escape_markup(finding.reproduce));
  }
  if (!report.rows.empty())
    body += "<h2>Batches</h2>\n" + shown_as_html({"Marks",
                                                  {{Kind::target, "targets"},
                                                   {Kind::context, " "},
                                                   {Kind::pad, "pads"},
                                                   {Kind::context, " "},
                                                   {Kind::pad_target, "pads that are targets"},
                                                   {Kind::boundary, ""},
                                                   {Kind::context, "another document"}}});
  for (const audit::ShownRow& row : report.rows) body += shown_as_html(row);
  if (!report.maps.empty())
    body +=
        "<h2>Dependencies</h2>\n<p class=\"note\">Outputs run down, and the token that was changed runs "
        "across.</p>\n";
  for (const audit::DependencyMap& map : report.maps) body += map_as_html(map);
  body += "<h2>Probed</h2>\n" + table_as_html(probes_table(report));
  if (!report.skipped.empty()) {
    body += "<h2>Not probed</h2>\n<ul>\n";
    for (const std::string& line : skipped_lines(report)) body += "<li>" + escape_markup(line) + "</li>\n";
    body += "</ul>\n";
  }
  return html_page(title, body);
}

}  // namespace grille::report

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "grille/io/file.h"
#include "grille/report/audit.h"
#include "grille/report/console.h"
#include "report/audit_summary.h"

namespace grille::report {
namespace {

std::vector<std::string> modes_probed(const audit::Report& report) {
  std::vector<std::string> modes;
  for (const audit::Probe& probe : report.probes) {
    if (std::ranges::count(modes, probe.mode) == 0) modes.push_back(probe.mode);
  }
  return modes;
}

std::string indented(std::string_view lines) {
  std::string text = "    ";
  for (const char letter : printable(lines, true)) text += letter == '\n' ? "\n    " : std::string(1, letter);
  return text;
}

std::string row_as_text(const audit::ShownRow& row) {
  // By kind.
  constexpr std::pair<const char*, const char*> marks[] = {{"", ""},     {"«", "»"},  {"(", ")"},
                                                           {"«(", ")»"}, {" ‖ ", ""}, {" … ", " … "}};
  std::string text = row.title + ": ";
  for (const auto& [kind, own] : row.pieces)
    text += marks[static_cast<size_t>(kind)].first + own + marks[static_cast<size_t>(kind)].second;
  return printable(text) + '\n';
}

}  // namespace

std::string audit_verdict(const audit::Report& report) {
  int64_t experiments = 0;
  for (const audit::Probe& probe : report.probes) experiments += probe.experiments;
  std::vector<std::string> counts;
  for (const audit::Severity severity : {audit::Severity::error, audit::Severity::hazard}) {
    const int64_t count = std::ranges::count(report.findings, severity, &audit::Finding::severity);
    if (count > 0) counts.push_back(fmt::format("{} {}{}", count, name_of(severity), count > 1 ? "s" : ""));
  }
  if (counts.empty()) counts = {"No finding"};
  std::string verdict = fmt::format("{} in {} experiments.", fmt::join(counts, " and "), experiments);
  if (report.unprobed.empty()) return verdict;
  return fmt::format("{} Could not be probed: {}.", verdict, fmt::join(report.unprobed, "; "));
}

std::vector<std::pair<const char*, std::string>> finding_lines(const audit::Finding& finding) {
  std::vector<std::pair<const char*, std::string>> lines = {
      {"In", fmt::format("{}", fmt::join(finding.modes, ", "))},
      {"Under the calls", finding.calls.size() > 1 ? fmt::format("{}", fmt::join(finding.calls, ", ")) : ""},
      {"First layer that differs", finding.layer},
      {"Likely cause", finding.cause},
      {"What to change", finding.advice}};
  std::erase_if(lines, [](const auto& line) { return line.second.empty(); });
  return lines;
}

std::string audit_setting(const audit::Report& report) {
  if (!report.setting.empty()) return report.setting;
  constexpr size_t most = 200;
  return fmt::format("Declared: {:.{}}{}, through {} layers. Modes: {}.", report.declared, most,
                     report.declared.size() > most ? "..." : "",
                     report.layers ? std::to_string(*report.layers) : "any number of",
                     fmt::join(modes_probed(report), ", "));
}

Table probes_table(const audit::Report& report) {
  Table table = {{"check", "call", "experiment", "lengths", "modes", "difference", "noise", "limit", ""}};
  std::set<std::tuple<std::string, std::string, std::string>> listed;
  std::vector<std::string_view> checks(audit::check_names.begin(), audit::check_names.end());
  checks.emplace_back("labels");
  for (const std::string_view check : checks) {
    for (const audit::Probe& probe : report.probes) {
      if (probe.check != check || !listed.emplace(probe.check, probe.call, probe.what).second) continue;
      const audit::Probe* worst = &probe;
      std::set<int64_t> lengths;
      int modes = 0;
      int faulty = 0;
      for (const audit::Probe& other : report.probes) {
        if (other.check != check || other.call != probe.call || other.what != probe.what) continue;
        if (std::pair(!other.passed, other.difference) > std::pair(!worst->passed, worst->difference))
          worst = &other;
        lengths.insert(other.lengths.begin(), other.lengths.end());
        ++modes;
        faulty += other.passed ? 0 : 1;
      }
      const auto number = [&](double value) {
        return probe.limit == 0 && (check == "nan" || check == "labels" || check == "missing")
                   ? ""
                   : fmt::format("{:.2g}", value);
      };
      table.push_back({probe.check, probe.call, probe.what, fmt::format("{}", fmt::join(lengths, " ")),
                       std::to_string(modes), number(worst->difference), number(worst->noise),
                       number(worst->limit),
                       worst->passed     ? "ok"
                       : faulty == modes ? "FAULT"
                                         : "FAULT in " + worst->mode});
    }
  }
  return table;
}

std::vector<std::string> skipped_lines(const audit::Report& report) {
  std::vector<std::string> lines;
  std::set<std::pair<std::string, std::string>> listed;
  const std::vector<std::string> all = modes_probed(report);
  for (const audit::Skipped& entry : report.skipped) {
    if (!listed.emplace(entry.check, entry.reason).second) continue;
    std::vector<std::string> modes;
    for (const audit::Skipped& other : report.skipped) {
      if (other.check == entry.check && other.reason == entry.reason && !other.mode.empty())
        modes.push_back(other.mode);
    }
    std::string where = entry.check;
    if (!modes.empty() && modes != all)
      where += fmt::format("{}{}", where.empty() ? "" : " in ", fmt::join(modes, ", "));
    lines.push_back(where + (where.empty() ? "" : ": ") + entry.reason);
  }
  return lines;
}

std::string audit_as_text(const audit::Report& report) {
  std::string text = printable(report.subject + ": " + audit_verdict(report)) + '\n' +
                     printable(audit_setting(report)) + '\n';
  for (const audit::Finding& finding : report.findings) {
    text +=
        fmt::format("\n{}: {} [{}]\n", finding.check, printable(finding.message), name_of(finding.severity));
    for (const auto& [name, line] : finding_lines(finding))
      text += fmt::format("  {}: {}\n", name, printable(line));
    text += fmt::format("  To reproduce:\n{}\n", indented(finding.reproduce));
  }
  if (!report.rows.empty()) text += "\nBatches, with «targets», (pads) and ‖ between documents\n";
  for (const audit::ShownRow& row : report.rows) text += row_as_text(row);
  text += "\nProbed\n" + table_as_text(probes_table(report));
  if (!report.skipped.empty()) text += "\nNot probed\n";
  for (const std::string& line : skipped_lines(report)) text += "- " + printable(line) + '\n';
  return text;
}

std::string audit_as_file(const audit::Report& report, const std::string& path) {
  const std::string kind = io::extension_of(path);
  if (kind == ".html" || kind == ".htm") return audit_as_html(report);
  return kind == ".json" ? audit_as_json(report) + '\n' : audit_as_text(report);
}

}  // namespace grille::report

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

}  // namespace

std::string audit_verdict(const audit::Report& report) {
  int64_t experiments = 0;
  for (const audit::Probe& probe : report.probes) experiments += probe.experiments;
  const size_t count = report.findings.size();
  return fmt::format("{} finding{} in {} experiments.", count == 0 ? "No" : std::to_string(count),
                     count > 1 ? "s" : "", experiments);
}

std::string audit_setting(const audit::Report& report) {
  constexpr size_t most = 200;
  return fmt::format("Declared: {:.{}}{}, through {} layers. Modes: {}.", report.declared, most,
                     report.declared.size() > most ? "..." : "",
                     report.layers ? std::to_string(*report.layers) : "any number of",
                     fmt::join(modes_probed(report), ", "));
}

Table probes_table(const audit::Report& report) {
  Table table = {{"check", "call", "experiment", "lengths", "modes", "difference", "noise", "limit", ""}};
  std::set<std::tuple<std::string, std::string, std::string>> listed;
  for (const std::string_view check : audit::check_names) {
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
      const auto number = [&](double value) { return check == "nan" ? "" : fmt::format("{:.2g}", value); };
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
    text += fmt::format("\n{}: {}\n  In: {}\n", finding.check, printable(finding.message),
                        fmt::join(finding.modes, ", "));
    if (!finding.layer.empty())
      text += fmt::format("  First layer that differs: {}\n", printable(finding.layer));
    text +=
        fmt::format("  Likely cause: {}\n  To reproduce:\n{}\n", finding.cause, indented(finding.reproduce));
  }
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

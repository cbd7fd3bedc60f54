#include "audit/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "offered/io/strings.h"

namespace grille::audit {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

}  // namespace

std::string_view name_of(Severity severity) {
  return severity == Severity::error ? "error" : "hazard";
}

bool Report::fails(Severity least, bool strict) const {
  return (strict && !unprobed.empty()) ||
         std::ranges::any_of(findings, [&](const Finding& finding) { return finding.severity >= least; });
}

void rank_findings(const Description& model, Report& report) {
  for (Finding& finding : report.findings) {
    if (finding.check == "missing" && model.least_masks.empty()) finding.severity = Severity::hazard;
    if (model.promises_masks || (finding.check != "future" && finding.check != "cache")) continue;
    finding.severity = Severity::hazard;
    finding.advice = "It does not say that it is causal. If it is an encoder, declare the mask full.";
  }
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
  std::vector<Finding> merged;
  for (const Finding& finding : report.findings) {
    auto same = std::ranges::find_if(merged, [&](const Finding& other) {
      return other.check == finding.check && other.cause == finding.cause;
    });
    if (same == merged.end()) same = merged.insert(same, finding);
    add_once(same->calls, finding.call);
    for (const std::string& mode : finding.modes) add_once(same->modes, mode);
  }
  report.findings = std::move(merged);
}

void add_part(Report part, Report& report) {
  const std::string lead = part.subject + ": ";
  for (Finding& finding : part.findings) {
    finding.part = part.subject;
    finding.message = fmt::format("With {}, {}{}", part.subject, io::lower_case(finding.message.substr(0, 1)),
                                  finding.message.substr(1));
    report.findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
  for (Probe& probe : part.probes) report.probes.emplace_back(std::move(probe)).what.insert(0, lead);
  for (Skipped& entry : part.skipped) report.skipped.emplace_back(std::move(entry)).reason.insert(0, lead);
  for (const std::string& gap : part.unprobed) report.unprobed.push_back(lead + gap);
}

void list_unprobed(const Description& model, const Options& options, Record& record) {
  Report& report = record.report;
  for (const std::string& check : model.unprobed) {
    if (is_chosen(options.checks, check)) add_once(report.unprobed, check);
  }
  for (const auto& [key, has_run] : record.attempts) {
    const auto& [check, what] = key;
    if (what == "gradients") continue;  // a model need not have any
    const auto is_unpromised = [&name = what](const Call& call) {
      return !call.is_promised && name == "the call " + call.name;
    };
    if (std::ranges::any_of(model.calls, is_unpromised)) continue;
    const bool has_others = std::ranges::count(report.probes, check, &Probe::check) > 0;
    if (!has_run) add_once(report.unprobed, has_others ? fmt::format("{} ({})", check, what) : check);
  }
  const std::string& own = model.modes[0];
  if (options.modes.empty() && std::ranges::count(report.probes, own, &Probe::mode) == 0)
    report.unprobed.push_back("the mode " + own);
}

}  // namespace grille::audit

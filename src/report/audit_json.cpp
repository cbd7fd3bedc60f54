#include <nlohmann/json.hpp>

#include "grille/report/audit.h"
#include "report/or_null.h"

namespace grille::report {

std::string audit_as_json(const audit::Report& report) {
  using nlohmann::json;
  const auto place = [](audit::Place at) {
    return json{{"row", at.row},
                {"position", at.position == audit::Place::pooled ? json() : json(at.position)}};
  };
  json result = {{"ok", report.ok()},
                 {"subject", report.subject},
                 {"declared", report.declared},
                 {"layers", or_null(report.layers)},
                 {"unprobed", report.unprobed}};
  for (const char* list : {"findings", "probes", "skipped", "maps"}) result[list] = json::array();
  for (const audit::Finding& finding : report.findings) {
    result["findings"].push_back({{"check", finding.check},
                                  {"severity", name_of(finding.severity)},
                                  {"message", finding.message},
                                  {"advice", or_null(finding.advice)},
                                  {"example", or_null(finding.example)},
                                  {"part", or_null(finding.part)},
                                  {"calls", finding.calls},
                                  {"cause", finding.cause},
                                  {"modes", finding.modes},
                                  {"call", or_null(finding.call)},
                                  {"safe_calls", finding.safe_calls},
                                  {"length", finding.length},
                                  {"output", place(finding.output)},
                                  {"token", place(finding.token)},
                                  {"size", finding.size},
                                  {"noise", finding.noise},
                                  {"layer", or_null(finding.layer)},
                                  {"reproduce", finding.reproduce}});
  }
  for (const audit::Probe& probe : report.probes) {
    result["probes"].push_back({{"check", probe.check},
                                {"mode", probe.mode},
                                {"call", or_null(probe.call)},
                                {"what", probe.what},
                                {"lengths", probe.lengths},
                                {"experiments", probe.experiments},
                                {"difference", probe.difference},
                                {"noise", probe.noise},
                                {"limit", probe.limit},
                                {"passed", probe.passed}});
  }
  for (const audit::Skipped& entry : report.skipped)
    result["skipped"].push_back(
        {{"check", or_null(entry.check)}, {"mode", or_null(entry.mode)}, {"reason", entry.reason}});
  for (const audit::DependencyMap& map : report.maps) {
    result["maps"].push_back({{"mode", map.mode},
                              {"length", map.length},
                              {"sizes", map.sizes},
                              {"declared", map.declared},
                              {"allowed", map.allowed},
                              {"limit", map.limit}});
  }
  return result.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace grille::report

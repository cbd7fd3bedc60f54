#include <nlohmann/json.hpp>

#include "grille/report/mask_check.h"

namespace grille::report {
namespace {

nlohmann::json pair_as_json(const std::optional<VisiblePair>& pair) {
  if (!pair) return nullptr;
  return {{"batch_row", pair->batch_row}, {"head", pair->head}, {"query", pair->query}, {"key", pair->key}};
}

}  // namespace

std::string check_as_json(const MaskReport& report, const std::optional<Comparison>& comparison) {
  nlohmann::json result = {
      {"ok", report.ok()}, {"checked", report.checked}, {"findings", nlohmann::json::array()}};
  for (const Finding& finding : report.findings) {
    nlohmann::json path;
    for (const Hop& hop : finding.path)
      path.push_back({{"reader", hop.reader}, {"key", hop.key}, {"layer", hop.layer}, {"head", hop.head}});
    result["findings"].push_back({{"check", finding.check},
                                  {"message", finding.message},
                                  {"batch_row", finding.batch_row},
                                  {"positions", finding.positions},
                                  {"path", path}});
  }
  for (const MaskFacts& facts : report.facts) {
    nlohmann::json fields;
    for (const ReceptiveField& field : facts.receptive_field)
      fields.push_back({{"tokens", field.tokens}, {"back", field.back}, {"ahead", field.ahead}});
    result["facts"].push_back({{"empty_rows", facts.empty_rows},
                               {"unseen_keys", facts.unseen_keys},
                               {"receptive_field", fields},
                               {"cache_exact_from", facts.cache_exact_from},
                               {"exact_cuts", facts.exact_cuts},
                               {"cache_entries", facts.cache_entries}});
  }
  if (comparison) {
    result["against"] = {{"relation", comparison->relation()},
                         {"only_first", pair_as_json(comparison->only_first)},
                         {"only_second", pair_as_json(comparison->only_second)}};
  }
  return result.dump();
}

}  // namespace grille::report

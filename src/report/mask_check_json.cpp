#include "grille/report/mask_check.h"
#include "report/or_null.h"

namespace grille {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hop, reader, key, layer, head)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, check, message, batch_row, positions, path)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReceptiveField, tokens, back, ahead)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MaskFacts, empty_rows, unseen_keys, receptive_field, cache_exact_from,
                                   exact_cuts, cache_entries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MaskReport, checked, findings, facts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VisiblePair, batch_row, head, query, key)

std::string report::check_as_json(const MaskReport& report, const std::optional<Comparison>& comparison) {
  nlohmann::json result = report;
  result["ok"] = report.ok();
  if (comparison) {
    result["against"] = {{"relation", comparison->relation()},
                         {"only_first", or_null(comparison->only_first)},
                         {"only_second", or_null(comparison->only_second)}};
  }
  return result.dump();
}

}  // namespace grille

#include "grille/mask/check.h"

#include "bindings.h"
#include "grille/report/mask_check.h"

namespace grille::python {
namespace {

using OptionalLists = std::optional<masks::Lists>;

nb::tuple finding_as_tuple(const Finding& finding) {
  nb::list path;
  for (const Hop& hop : finding.path) path.append(nb::make_tuple(hop.reader, hop.key, hop.layer, hop.head));
  return nb::make_tuple(finding.check, finding.message, finding.batch_row, finding.positions, path);
}

nb::tuple facts_as_tuple(const MaskFacts& facts) {
  nb::list fields;
  for (const ReceptiveField& field : facts.receptive_field)
    fields.append(nb::make_tuple(field.tokens, field.back, field.ahead));
  return nb::make_tuple(facts.empty_rows, facts.unseen_keys, fields, facts.cache_exact_from, facts.exact_cuts,
                        facts.cache_entries);
}

nb::tuple check_masks(const std::vector<Mask>& masks, int64_t length, int64_t layers, Objective objective,
                      int64_t unscored, OptionalLists documents, OptionalLists padding, OptionalLists ranks,
                      std::optional<Mask> query_mask) {
  const CheckOptions options{length,
                             layers,
                             objective,
                             unscored,
                             std::move(documents),
                             std::move(padding),
                             std::move(ranks),
                             std::move(query_mask)};
  MaskReport report;
  {
    const Unlocked unlocked;
    report = check(masks, options);
  }
  nb::list findings;
  nb::list facts;
  for (const Finding& finding : report.findings) findings.append(finding_as_tuple(finding));
  for (const MaskFacts& row : report.facts) facts.append(facts_as_tuple(row));
  return nb::make_tuple(report.checked, findings, facts, report::check_as_text(report, options));
}

nb::tuple compare_masks(const Mask& first, const Mask& second, int64_t length) {
  Comparison comparison;
  {
    const Unlocked unlocked;
    comparison = compare(first, second, length);
  }
  const auto as_tuple = [](const std::optional<VisiblePair>& pair) {
    return pair ? nb::object(nb::make_tuple(pair->batch_row, pair->head, pair->query, pair->key))
                : nb::none();
  };
  return nb::make_tuple(std::string(comparison.relation()), as_tuple(comparison.only_first),
                        as_tuple(comparison.only_second));
}

}  // namespace

void bind_check(nb::module_& module) {
  nb::enum_<Objective>(module, "Objective")
      .value("next_token", Objective::next_token)
      .value("permutation", Objective::permutation);
  module.def("check", check_masks, "masks"_a, "length"_a, "layers"_a, "objective"_a, "unscored"_a,
             "documents"_a.none(), "padding"_a.none(), "ranks"_a.none(), "query_mask"_a.none());
  module.def("compare", compare_masks);
}

}  // namespace grille::python

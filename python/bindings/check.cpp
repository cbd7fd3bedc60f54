#include "grille/mask/check.h"

#include "bindings.h"
#include "grille/report/mask_check.h"

namespace grille::python {
namespace {

using OptionalLists = std::optional<masks::Lists>;

// The report as JSON, and as text.
nb::tuple check_masks(const std::vector<Mask>& masks, int64_t length, int64_t layers, Objective objective,
                      int64_t unscored, OptionalLists documents, OptionalLists padding, OptionalLists ranks,
                      std::optional<Mask> query_mask, OptionalLists unscored_in_documents,
                      std::optional<int64_t> block) {
  const CheckOptions options{length,
                             layers,
                             objective,
                             unscored,
                             std::move(documents),
                             std::move(padding),
                             std::move(ranks),
                             std::move(query_mask),
                             std::move(unscored_in_documents),
                             block};
  const MaskReport report = unlocked_result([&] { return check(masks, options); });
  return nb::make_tuple(report::check_as_json(report, std::nullopt), report::check_as_text(report, options));
}

std::string compare_masks(const Mask& first, const Mask& second, int64_t length) {
  const Unlocked unlocked;
  return report::check_as_json({}, compare(first, second, length));
}

}  // namespace

void bind_check(nb::module_& module) {
  nb::enum_<Objective>(module, "Objective")
      .value("next_token", Objective::next_token)
      .value("permutation", Objective::permutation)
      .value("diffusion", Objective::diffusion);
  module.def("check", check_masks, "masks"_a, "length"_a, "layers"_a, "objective"_a, "unscored"_a,
             "documents"_a.none(), "padding"_a.none(), "ranks"_a.none(), "query_mask"_a.none(),
             "unscored_in_documents"_a.none(), "block"_a.none());
  module.def("compare", compare_masks);
}

}  // namespace grille::python

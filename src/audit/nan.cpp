#include <fmt/format.h>

#include <cmath>

#include "audit/lab.h"
#include "audit/reach.h"

namespace grille::audit {
namespace {

// Minus infinity beside finite numbers is a banned token.
bool is_broken(std::span<const float> values) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  return std::ranges::any_of(values, [](float value) { return std::isnan(value) || value == INFINITY; }) ||
         (!values.empty() && std::ranges::none_of(values, is_finite));
}

std::optional<Place> find_broken(const Outputs& outputs, const Input& input) {
  for (int64_t row = 0; row < input.batch; ++row) {
    for (const Match& match : matches_from({row, 0}, {}, input.length, true)) {
      if (is_broken(output_at(outputs, match.first))) return match.first;
    }
  }
  return std::nullopt;
}

/// `empty` is a row that sees nothing, if there is one. Returns whether it found a fault.
bool probe_finite(Lab& lab, const std::string& what, const Input& input, std::optional<Place> empty,
                  bool is_promised) {
  std::optional<Place> broken = find_broken(lab.run(input), input);
  const auto count = [&](const char* part, bool passed) {
    lab.count({.check = "nan",
               .call = input.call,
               .what = part + what,
               .difference = passed ? 0 : INFINITY,
               .passed = passed},
              input.length);
  };
  count("outputs ", !broken);
  Input shown = input;
  if (!broken) {
    bool finite = true;
    shown.gradient = true;
    lab.attempt("nan", "gradients", [&] {
      finite = lab.run_again(shown).gradient_is_finite;
      count("gradients ", finite);
    });
    if (finite) return false;
  }
  const Place output = broken.value_or(empty.value_or(Place()));
  Finding finding{.check = "nan",
                  .message = fmt::format("{} is not finite {} at length {}.",
                                         broken ? "The output at " + name_of(output, input) : "A gradient",
                                         what, input.length),
                  .cause = !empty ? "No row is empty under the declared mask. The model's own may be "
                                    "inverted or off by one, or its numbers overflow."
                           : broken
                               ? "A softmax over a row of minus infinity is NaN, and 0 times NaN spreads it. "
                                 "Zero the weights of a row that sees nothing, and divide by no count of 0."
                               : "A NaN is replaced after it arises, which hides it from the outputs but not "
                                 "from the backward pass. Keep the softmax or the division from making it.",
                  .call = input.call,
                  .length = input.length,
                  .output = output,
                  .token = empty.value_or(output),
                  .size = INFINITY,
                  .reproduce = lab.subject().reproduce(shown, shown, {output, output}),
                  .severity = is_promised ? Severity::error : Severity::hazard};
  if (broken && output.position != Place::pooled) {
    shown.watch = empty.value_or(output);
    const std::vector<LayerState> layers = lab.run_again(shown).layers;
    const auto first = std::ranges::find_if(layers, is_broken, &LayerState::values);
    if (first != layers.end()) finding.layer = first->name;
  }
  lab.add(std::move(finding), what);
  return true;
}

}  // namespace

void probe_nan(Lab& lab) {
  const int64_t length = lab.lengths()[0];
  const Reach reach(lab.description(), length);
  std::optional<Place> empty;
  for (int64_t row = length - 1; row >= 0; --row) {
    if (reach.is_empty(row)) empty = Place{0, row};
  }
  if (probe_finite(lab, "on plain tokens", lab.input(length), empty, true)) return;
  const std::vector<Call> calls = lab.calls("padding");
  if (calls.empty() && !empty)
    lab.skip("nan", "empty rows: the declared mask has none, and no call takes pads.");
  if (calls.empty()) return;
  const Call& call = calls.back();
  lab.attempt("nan", "the call " + call.name, [&] {
    if (!lab.pads_on("left") ||
        !probe_finite(lab, "with left pads", with_pads(lab, lab.input(length), call, 0, length / 2), Place(),
                      call.promises_left_pads))
      probe_finite(lab, "with a row of pads only", with_pads(lab, lab.input(length, 2), call, length, length),
                   Place{1, 0}, false);
  });
}

}  // namespace grille::audit

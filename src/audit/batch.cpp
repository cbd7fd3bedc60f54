#include <fmt/format.h>

#include "audit/lab.h"

namespace grille::audit {
namespace {

constexpr int64_t batch_rows = 3;

void probe_rows(Lab& lab, int64_t length) {
  const Input batch = lab.input(length, batch_rows);
  const auto report = [&](const Fault& fault, const std::string& effect, const char* cause,
                          bool is_promised = true) {
    lab.find(fault, {}, fmt::format("{} moves {}", effect, name_of(fault.difference.match.first, batch)),
             cause, is_promised);
  };
  // Of the middle row, so that a leak shows whichever way it runs.
  const Place middle{1, 0};
  const Input others = lab.changed(lab.changed(batch, 0, length), 2 * length, length);
  if (const auto fault = lab.test(
          {"batch", "other rows changed", batch, others, matches_from(middle, middle, length, true)})) {
    return report(
        *fault, fmt::format("Changing token {} of row {}", fault->token.position, fault->token.row),
        "Rows are mixed: by batch normalisation, by a reshape or an axis that confuses batch and time, or by "
        "experts with a capacity.");
  }
  if (lab.is_stochastic()) return lab.skip("batch", "against a row alone: " + why_not_resized(lab));
  if (const auto fault = lab.test({"batch", "against a row alone", batch, row_of(batch, 1),
                                   matches_from(middle, {}, length, true)})) {
    return report(
        *fault, "Running a row in a batch instead of alone",
        "Something depends on a row's index or on the batch's size, as when positions are added along the "
        "batch axis.");
  }
  for (const Call& call : lab.calls("padding")) {
    const int64_t pads = length / 2;
    const auto pad = [&](const Input& input, int64_t row, int64_t count, bool left) {
      return with_pads(lab, input, call, left ? row * length : (row + 1) * length - count, count);
    };
    const bool left = !lab.pads_on("right");
    const Input one_padded = pad(batch, 1, 1, left);
    const Input all_padded = pad(pad(one_padded, 0, pads, left), 2, pads, lab.pads_on("left"));
    const Place start{1, left ? 1 : 0};
    if (auto fault = lab.test({"batch", "other rows padded", one_padded, all_padded,
                               matches_from(start, start, length - 1, true)})) {
      fault->token = {0, left ? 0 : length - 1};
      return report(
          *fault, "Padding the other rows",
          "A row gets another row's padding mask, as when it is spread over the heads in the wrong order.",
          promises_pads(call, left));
    }
  }
}

}  // namespace

void probe_batch(Lab& lab) {
  for (const int64_t length : lab.options().thorough ? lab.lengths() : std::vector{lab.lengths()[0]})
    lab.attempt("batch", fmt::format("{} rows", batch_rows), [&] { probe_rows(lab, length); });
}

}  // namespace grille::audit

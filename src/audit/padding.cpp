#include <fmt/core.h>

#include "audit/lab.h"

namespace grille::audit {
namespace {

const char* padding_cause(bool pooled, bool by_contents, bool left) {
  if (pooled && by_contents)
    return "The pooling reads a pad, or finds the pads by their token instead of by the mask.";
  if (pooled) {
    return left ? "The pooling assumes that pads are on the right: neither 0 nor `count - 1` is then the "
                  "right index."
                : "The pooling counts the pads, or takes the last column.";
  }
  if (by_contents)
    return "The pads are read: the padding mask is lost, or some part of the model does not use it.";
  return left ? "Positions count the pads, or a convolution or a recurrence runs over them."
              : "Something depends on the padded length: a scale, a mean, or the positions.";
}

/// Whether it found a fault.
bool probe_side(Lab& lab, const Call& call, int64_t length, bool left) {
  const int64_t pads = std::max<int64_t>(1, std::min<int64_t>(length / 4, 9));
  const int64_t real = length - pads;
  const int64_t first_pad = left ? 0 : real;
  const Place start{0, left ? pads : 0};
  Input alone = with_pads(lab, lab.input(real), call, 0, 0);
  Input padded = with_pads(lab, lab.input(length), call, first_pad, pads);
  std::ranges::copy(alone.tokens, padded.tokens.begin() + start.position);
  const char* side = left ? "left" : "right";
  const auto report = [&](const Fault& fault, const std::string& change, bool by_contents) {
    const Place output = fault.difference.match.first;
    lab.find(fault, call.name + side,
             fmt::format("Called with {}, {} moves {}", call.description, change, name_of(output, padded)),
             padding_cause(output.position == Place::pooled, by_contents, left));
    return true;
  };

  // A pooled output follows from the tokens' outputs, so a fault in those is the one to name.
  for (const bool pooled : {false, true}) {
    if (!(pooled ? lab.run(padded).pooled.defined() : lab.has_token_outputs())) continue;
    const int64_t count = pooled ? 0 : real;
    if (!call.reads_pad_token && (length == lab.lengths()[0] || !lab.can_resize())) {
      const auto fault =
          lab.test({"padding", fmt::format("{} pads' contents changed", side), padded,
                    lab.changed(padded, first_pad, pads), matches_from(start, start, count, pooled)});
      if (fault)
        return report(*fault, fmt::format("changing the {} pad at {}", side, fault->token.position), true);
    }
    if (!lab.can_resize()) continue;
    auto fault = lab.test({"padding", fmt::format("{} pads against none", side), padded, alone,
                           matches_from(start, {}, count, pooled)});
    if (!fault) continue;
    fault->token = {0, left ? pads - 1 : real};
    return report(*fault, fmt::format("adding {} pads on the {}", pads, side), call.reads_pad_token && !left);
  }
  return false;
}

}  // namespace

void probe_padding(Lab& lab) {
  for (const Call& call : lab.calls("padding")) {
    if (!lab.can_resize()) lab.skip("padding", "against no pads: " + why_not_resized(lab));
    for (const bool left : {false, true}) {
      lab.attempt("padding", "the call " + call.name, [&] {
        for (const int64_t length : lab.few_lengths()) {
          if (probe_side(lab, call, length, left)) return;
        }
      });
    }
  }
}

}  // namespace grille::audit

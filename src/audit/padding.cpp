#include <fmt/format.h>

#include "audit/lab.h"

namespace grille::audit {
namespace {

constexpr const char* mask_is_ignored =
    "The padding mask is accepted, and reaches no layer: a mask of ones gives the same outputs.";

const char* padding_cause(bool pooled, bool by_contents, bool left) {
  if (pooled && by_contents)
    return "The pooling reads a pad, or finds the pads by their token instead of by the mask.";
  if (pooled) {
    return left ? "The pooling assumes that pads are on the right: neither 0 nor `count - 1` is then the "
                  "right index."
                : "The pooling counts the pads, or takes the last column.";
  }
  if (by_contents)
    return "The pads are read: the padding mask is lost, or some part of the model ignores it or finds the "
           "pads by their token.";
  return left ? "Positions count the pads, or a convolution or a recurrence runs over them."
              : "Something depends on the padded length: a scale, a mean, or the positions.";
}

/// Whether the outputs are the same when the mask calls the pads tokens.
bool ignores_mask(Lab& lab, Input padded, const std::vector<Match>& matches) {
  const Call& barest = *std::ranges::find(lab.description().calls, "padding", &Call::check);
  padded.call = barest.name;
  const Outputs masked = lab.run(padded);
  std::ranges::fill(padded.keep, 1);
  const Difference difference = difference_of(masked, lab.run(padded), matches);
  return !barest.reads_pad_token && difference.size <= lab.limit(difference.scale);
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
  const auto report = [&](const Fault& fault, const std::string& change, bool by_contents,
                          bool needs_token = false) {
    const Place output = fault.difference.match.first;
    const bool is_decoders = output.position == Place::pooled && lab.description().pooled_is_decoders;
    lab.find(fault, call.name + side,
             fmt::format("Called with {}, {} moves {}", call.description, change,
                         is_decoders ? "the decoder's outputs" : name_of(output, padded)),
             is_decoders
                 ? "The decoder reads the encoder's pads: its cross-attention does not get their mask."
                 : padding_cause(output.position == Place::pooled, by_contents, left),
             promises_pads(call, left) && !needs_token);
    return true;
  };

  // A pooled output follows from the tokens' outputs, so a fault in those is the one to name.
  for (const bool pooled : {false, true}) {
    if (!(pooled ? lab.run(padded).pooled.defined() : lab.has_token_outputs())) continue;
    const int64_t count = pooled ? 0 : real;
    std::optional<Fault> by_contents;
    std::optional<Fault> by_presence;
    if (!call.reads_pad_token && (length == lab.lengths()[0] || !lab.can_resize())) {
      by_contents =
          lab.test({"padding", fmt::format("{} pads' contents changed", side), padded,
                    lab.changed(padded, first_pad, pads), matches_from(start, start, count, pooled)});
    }
    if (lab.can_resize()) {
      by_presence = lab.test({"padding", fmt::format("{} pads against none", side), padded, alone,
                              matches_from(start, {}, count, pooled)});
    }
    if (by_contents && !pooled && ignores_mask(lab, padded, by_contents->matches)) {
      lab.find(
          *by_contents, call.name + side,
          fmt::format("It takes an attention_mask and ignores it: changing the {} pad at {} moves {}", side,
                      by_contents->token.position, name_of(by_contents->difference.match.first, padded)),
          mask_is_ignored);
      return true;
    }
    if (by_contents) {
      const bool needs_token = lab.can_resize() && !by_presence;
      return report(
          *by_contents,
          fmt::format(
              "{}changing the {} pad at {}",
              needs_token ? fmt::format("pads are safe only while they hold the token {}: ", lab.pad()) : "",
              side, by_contents->token.position),
          true, needs_token);
    }
    if (!by_presence) continue;
    if (lab.description().promises_masks && sees_the_future(lab))
      return true;  // one cause, and found already
    by_presence->token = {0, left ? pads - 1 : real};
    return report(*by_presence, fmt::format("adding {} pads on the {}", pads, side),
                  call.reads_pad_token && !left);
  }
  return false;
}

}  // namespace

bool says_mask_is_ignored(const Finding& finding) {
  return finding.cause.starts_with(mask_is_ignored);
}

bool promises_pads(const Call& call, bool left) {
  return call.is_promised && (!left || call.promises_left_pads);
}

bool pads_are_safe(Lab& lab, bool left) {
  const char* side = left ? "left" : "right";
  const std::vector<Call> calls = lab.calls("padding");
  return lab.pads_on(side) && !calls.empty() &&
         std::ranges::none_of(lab.report().findings, says_mask_is_ignored) &&
         !lab.has_failed("padding", calls.back().name, fmt::format("{} pads against", side));
}

void probe_padding(Lab& lab) {
  for (const Call& call : lab.calls("padding")) {
    if (!lab.can_resize()) lab.skip("padding", "against no pads: " + why_not_resized(lab));
    for (const bool left : {false, true}) {
      const std::string side = left ? "left" : "right";
      if (!lab.pads_on(side)) {
        lab.skip("padding", "the " + side + " side, which was not asked for.");
        continue;
      }
      lab.attempt("padding", "the call " + call.name, [&] {
        for (const int64_t length : lab.few_lengths()) {
          if (probe_side(lab, call, length, left)) return;
        }
      });
    }
  }
}

}  // namespace grille::audit

#include <fmt/format.h>

#include <algorithm>

#include "audit/lab.h"

namespace grille::audit {
namespace {

/// Whether it found a fault. `prompt` is the least number of real tokens to start from.
bool probe_steps(Lab& lab, const Call& call, int64_t length, int64_t prompt, int64_t pads) {
  Input whole = lab.input(length - pads);
  whole.call = call.name;
  const std::vector<bool> exact = declared_cuts(lab.description(), whole.length);
  // A step agrees with a pass over later tokens too only if the mask hides those from it.
  int64_t first = prompt;
  for (int64_t cut = prompt; cut < whole.length; ++cut) first = exact[cut] ? first : cut + 1;
  const bool only_last = first == whole.length;
  if (whole.length <= prompt || (only_last && !lab.can_resize())) return false;
  if (!only_last) prompt = first;
  Input generated = whole;
  if (pads > 0) generated = with_pads(lab, lab.input(length), call, 0, pads);
  std::ranges::copy(whole.tokens, generated.tokens.begin() + pads);
  generated.prompt = pads + prompt;
  const int64_t start = only_last ? whole.length - 2 : prompt - 1;
  const int64_t count = whole.length - 1 - start;
  if (only_last) whole.tokens.resize(--whole.length);
  for (const int64_t steps : {int64_t{1}, count}) {  // the first that differs tells the most
    auto fault = lab.test({"generate", pads > 0 ? "after left pads" : "against one full pass", whole,
                           generated, matches_from({0, start}, {0, pads + start}, steps, false)});
    if (!fault) continue;
    fault->token = {0, prompt - 1};
    lab.find(*fault, call.name,
             fmt::format("In generate(){}, after {}a prompt of {}, position {} differs from one full pass",
                         call.name.empty() ? "" : " with " + call.description,
                         pads > 0 ? fmt::format("{} left pads and ", pads) : "", prompt,
                         fault->difference.match.first.position),
             pads > 0     ? "Without pads they agree. The positions, the mask or the state that generate() "
                            "passes on count the pads."
             : steps == 1 ? "Its first step differs already, so generate() passes other positions, masks or "
                            "tokens than the forward pass makes for itself."
                          : "The cache that generate() makes, or the positions or the mask "
                            "that it extends, go wrong later.",
             is_promised_here(lab, call));
    return true;
  }
  return false;
}

}  // namespace

void probe_generate(Lab& lab) {
  const std::vector<std::string>& modes = lab.description().generating_modes;
  if (modes.empty()) return lab.skip("generate", "it has no generate().");
  if (std::ranges::count(modes, lab.mode()) == 0 || (lab.is_lean() && !lab.is_first_mode())) return;
  if (lab.is_stochastic()) return lab.skip("generate", why_not_resized(lab));
  if (sees_the_future(lab)) return lab.skip("generate", "it sees the future, so it cannot agree.");
  const int64_t shortest = lab.lengths()[0];
  bool found = false;
  for (const Call& call : cache_calls(lab)) {
    if (lab.has_failed("cache", call.name, single_steps))
      return lab.skip("generate", "a cache that was found wrong.");
    const auto probe = [&](int64_t length, int64_t prompt, int64_t pads) {
      lab.attempt("generate", call.name.empty() ? "its own cache" : "the call " + call.name, [&] {
        found = found || probe_steps(lab, call, length, std::max<int64_t>(prompt, 1), pads);
      });
    };
    // From a short prompt it grows past a small window.
    for (const int64_t length : lab.few_lengths()) probe(length, length - (length == shortest ? 16 : 4), 0);
    const int64_t pads = shortest / 4;
    if (decodes_after_pads(lab, call) && !lab.has_failed("cache", call.name, steps_after_pads) &&
        !lab.has_failed("cache", {}, steps_after_pads))
      probe(shortest, shortest - pads - 4, pads);
  }
}

}  // namespace grille::audit

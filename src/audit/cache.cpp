#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <numeric>
#include <set>

#include "audit/lab.h"

namespace grille::audit {
namespace {

/// The pieces between the wanted cuts, each moved on to the next at which a cache is exact.
std::vector<int64_t> chunks_between(const std::vector<int64_t>& wanted, const std::vector<bool>& exact) {
  const int64_t length = std::ssize(exact) - 1;
  std::set<int64_t> cuts = {length};
  for (int64_t cut : wanted) {
    while (cut < length && (cut < 1 || !exact[cut])) ++cut;
    cuts.insert(std::min(cut, length));
  }
  std::vector<int64_t> chunks(cuts.size());
  std::adjacent_difference(cuts.begin(), cuts.end(), chunks.begin());
  return chunks;
}

/// Whether it found a fault.
bool probe_chunks(Lab& lab, const Call& call, const char* what, const std::vector<int64_t>& chunks,
                  int64_t length, int64_t pads) {
  if (chunks.size() < 2) return false;
  Input whole = lab.input(length);
  whole.call = call.name;
  if (pads > 0) whole = with_pads(lab, whole, call, 0, pads);
  Input cached = whole;
  cached.chunks = chunks;
  auto fault =
      lab.test({"cache", what, whole, cached, matches_from({0, pads}, {0, pads}, length - pads, false)});
  if (!fault) return false;
  const int64_t position = fault->difference.match.first.position;
  int64_t start = 0;
  size_t chunk = 0;
  for (; start + chunks[chunk] <= position; ++chunk) start += chunks[chunk];
  fault->token = {0, start > 0 ? start - 1 : chunks[0]};
  const char* cause =
      pads > 0 ? "Without pads they agree. The padding mask may not cover the cached tokens, or pads may "
                 "enter the state or count as positions."
      : !call.name.empty() ? "Its own cache agrees. A mask or a window may be aligned to the end of the "
                             "cache instead of to its last token, or empty slots may be read."
      : start == 0         ? "The first chunk has no cache, so a full pass lets later tokens, or the "
                             "length, change earlier ones."
      : length > lab.lengths()[0] ? "Shorter inputs agree. The cache may drop or overwrite "
                                    "entries, or positions may depend on the length."
      : chunks[chunk] == 1
          ? "Positions may not count the cached tokens, or the causal mask "
            "is aligned top-left, so that a new token sees "
            "only the first key. Or a recurrent state is lost."
          : "With a cache the causal mask may be missing or aligned top-left (as `is_causal=True` does), "
            "positions may not count the cached tokens, or a recurrent state may be lost.";
  lab.find(*fault, call.name,
           fmt::format("Through {}{} in chunks of {}, position {} differs from one full pass",
                       call.description, pads > 0 ? fmt::format(", with {} left pads,", pads) : "",
                       fmt::join(chunks, ", "), position),
           cause, is_promised_here(lab, call));
  return true;
}

/// Whether it found a fault.
bool probe_call(Lab& lab, const Call& call) {
  bool found = false;
  bool is_exact_somewhere = false;
  for (const int64_t length : lab.lengths()) {
    const std::vector<bool> exact = declared_cuts(lab.description(), length);
    if (std::ranges::count(exact, true) > 2) is_exact_somewhere = true;
    // Single steps cross the last power of two, where a cache grows or wraps.
    const auto boundary = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
    const std::vector<int64_t> steps = {boundary - 1, boundary, boundary + 1, boundary + 2};
    const std::vector<int64_t> thirds = {length / 3, length * 2 / 3};
    const auto probe = [&](const char* what, const std::vector<int64_t>& cuts, int64_t pads = 0) {
      lab.attempt("cache", call.name.empty() ? what : "the call " + call.name, [&] {
        found = found || probe_chunks(lab, call, what, chunks_between(cuts, exact), length, pads);
      });
    };
    if (length == lab.lengths()[0] || lab.options().thorough) {
      const std::vector<int64_t> last = {length - 4, length - 3, length - 2, length - 1};
      probe(single_steps, last);
      probe("in chunks", thirds);
      if (decodes_after_pads(lab, call)) probe(steps_after_pads, last, length / 4);
    }
    const bool is_due = !lab.is_lean() || (lab.is_first_mode() && length == lab.lengths().back());
    if (length > lab.lengths()[0] && is_due && (call.name.empty() || lab.is_first_mode())) {
      std::vector<int64_t> both = steps;
      both.push_back(thirds[0]);
      probe("chunks, then single tokens", both);
    }
  }
  if (!is_exact_somewhere) lab.skip("cache", "under the declared mask a cache is exact at no cut.");
  return found;
}

}  // namespace

std::vector<Call> cache_calls(const Lab& lab) {
  std::vector<Call> calls = lab.calls("cache");
  calls.insert(calls.begin(), {.description = "the cache", .takes_pads = lab.description().cache_takes_pads});
  return calls;
}

// A model that generates promises its cache only where it does so, and so not in training.
bool is_promised_here(const Lab& lab, const Call& cache) {
  const std::vector<std::string>& generating = lab.description().generating_modes;
  return std::ranges::count(cache.unpromised_modes, lab.mode()) == 0 &&
         (generating.empty() || std::ranges::count(generating, lab.mode()) > 0);
}

// Pads would move the tokens away from a mask that is tied to their places, as a prefix is.
bool decodes_after_pads(Lab& lab, const Call& call) {
  return call.takes_pads && lab.can_resize() && lab.lengths()[0] >= 8 && pads_are_safe(lab, true) &&
         std::ranges::count(declared_cuts(lab.description(), lab.lengths()[0]), false) == 0;
}

bool sees_the_future(Lab& lab) {
  return lab.has_failed("future", {}) &&
         std::ranges::any_of(lab.report().findings, [&](const Finding& finding) {
           return finding.check == "future" && finding.length == lab.lengths()[0] &&
                  finding.token.position > finding.output.position;
         });
}

void probe_cache(Lab& lab) {
  if (!lab.description().has_cache) return;
  if (!lab.has_token_outputs()) return lab.skip("cache", "it has no output for each token.");
  if (lab.is_stochastic()) return lab.skip("cache", why_not_resized(lab));
  if (sees_the_future(lab)) return lab.skip("cache", "it sees the future, so no cache can agree.");
  for (const Call& call : cache_calls(lab)) {
    if (probe_call(lab, call)) return;
  }
}

}  // namespace grille::audit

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
bool probe_chunks(Lab& lab, const char* what, const std::vector<int64_t>& chunks, int64_t length) {
  if (chunks.size() < 2) return false;
  const Input whole = lab.input(length);
  Input cached = whole;
  cached.chunks = chunks;
  auto fault = lab.test({"cache", what, whole, cached, matches_from({}, {}, length, false)});
  if (!fault) return false;
  const int64_t position = fault->difference.match.first.position;
  int64_t start = 0;
  size_t chunk = 0;
  for (; start + chunks[chunk] <= position; ++chunk) start += chunks[chunk];
  fault->token = {0, start > 0 ? start - 1 : chunks[0]};
  const char* cause =
      start == 0                  ? "The first chunk has no cache, so a full pass lets later tokens, or the "
                                    "length, change earlier ones."
      : length > lab.lengths()[0] ? "Shorter inputs agree. The cache may drop or overwrite "
                                    "entries, or positions may depend on the length."
      : chunks[chunk] == 1
          ? "Positions may not count the cached tokens, or the causal mask "
            "is aligned top-left, so that a new token sees "
            "only the first key."
          : "With a cache the causal mask may be missing or aligned top-left (as `is_causal=True` does), "
            "positions may not count the cached tokens, or a recurrent state may be lost.";
  lab.find(*fault, {},
           fmt::format("Through the cache in chunks of {}, position {} differs from one full pass",
                       fmt::join(chunks, ", "), position),
           cause);
  return true;
}

}  // namespace

void probe_cache(Lab& lab) {
  if (!lab.description().has_cache) return;
  if (!lab.has_token_outputs()) return lab.skip("cache", "it has no output for each token.");
  if (lab.is_stochastic()) return lab.skip("cache", why_not_resized(lab));
  bool found = false;
  bool is_exact_somewhere = false;
  for (const int64_t length : lab.lengths()) {
    const std::vector<bool> exact = declared_cuts(lab.description(), length);
    if (std::ranges::count(exact, true) > 2) is_exact_somewhere = true;
    // Single steps cross the last power of two, where a cache grows or wraps.
    const auto boundary = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length - 1)));
    const std::vector<int64_t> steps = {boundary - 1, boundary, boundary + 1, boundary + 2};
    const std::vector<int64_t> thirds = {length / 3, length * 2 / 3};
    const auto probe = [&](const char* what, const std::vector<int64_t>& cuts) {
      lab.attempt("cache", what,
                  [&] { found = found || probe_chunks(lab, what, chunks_between(cuts, exact), length); });
    };
    if (length == lab.lengths()[0] || lab.options().thorough) {
      probe("a prompt, then single tokens", {length - 4, length - 3, length - 2, length - 1});
      probe("in chunks", thirds);
    }
    const bool is_due = !lab.is_lean() || (lab.is_first_mode() && length == lab.lengths().back());
    if (length > lab.lengths()[0] && is_due) {
      std::vector<int64_t> both = steps;
      both.push_back(thirds[0]);
      probe("chunks, then single tokens", both);
    }
  }
  if (!is_exact_somewhere) lab.skip("cache", "under the declared mask a cache is exact at no cut.");
}

}  // namespace grille::audit

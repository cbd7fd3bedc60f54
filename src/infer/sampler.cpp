#include "grille/infer/sampler.h"

#include <algorithm>
#include <cmath>

#include "infer/logits.h"
#include "offered/core/fail.h"
#include "offered/kernels/learning.h"
#include "offered/kernels/rowwise.h"

namespace grille {
namespace {

using Candidate = Sampler::Candidate;

bool likelier(const Candidate& one, const Candidate& other) {
  return one.weight != other.weight ? one.weight > other.weight : one.token < other.token;
}

double total_weight(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

void keep_nucleus(std::vector<Candidate>& candidates, double top_p) {
  const double total = total_weight(candidates);
  // Tokens this light cannot add up to what the nucleus leaves out, so they need no sorting.
  const double negligible = std::min(1.0, total * (1 - top_p) / static_cast<double>(candidates.size()));
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.weight < negligible; });
  std::ranges::sort(candidates, likelier);
  size_t kept = 0;
  for (double sum = 0; kept < candidates.size() && sum < top_p * total; ++kept)
    sum += candidates[kept].weight;
  candidates.resize(kept);
}

}  // namespace

Sampler::Sampler(const Sampling& settings) : settings_(settings), random_(settings.seed) {
  if (!std::isfinite(settings.temperature) || settings.temperature < 0) {
    fail("sampling: the temperature must be 0 or more, not {}.", settings.temperature);
  }
  if (settings.top_k < 0) fail("sampling: top-k must be 0 or more, not {}.", settings.top_k);
  if (std::isnan(settings.top_p) || settings.top_p <= 0 || settings.top_p > 1) {
    fail("sampling: top-p must be above 0 and at most 1, not {}.", settings.top_p);
  }
  if (std::isnan(settings.min_p) || settings.min_p < 0 || settings.min_p > 1) {
    fail("sampling: min-p must be from 0 to 1, not {}.", settings.min_p);
  }
}

std::vector<Candidate> Sampler::candidates(std::span<const float> logits) const {
  const auto best = logits.begin() + kernels::index_of_largest(logits);
  check_finite(logits.empty() ? NAN : log_sum_exp(logits));
  if (settings_.temperature == 0) return {{static_cast<Token>(best - logits.begin()), 1}};
  std::vector<Candidate> kept(logits.size());
  for (Token token = 0; token < std::ssize(logits); ++token) {
    kept[token] = {token, std::exp((static_cast<double>(logits[token]) - *best) / settings_.temperature)};
  }
  if (settings_.top_k > 0 && settings_.top_k < std::ssize(kept)) {
    std::ranges::partial_sort(
        kept, kept.begin() + settings_.top_k, [&](const Candidate& one, const Candidate& other) {
          return std::pair(-logits[one.token], one.token) < std::pair(-logits[other.token], other.token);
        });
    kept.resize(settings_.top_k);
  }
  if (settings_.top_p < 1) keep_nucleus(kept, settings_.top_p);
  std::erase_if(kept, [&](const Candidate& candidate) {
    return candidate.weight < settings_.min_p || candidate.weight == 0;
  });
  return kept;
}

Token Sampler::pick(std::span<const float> logits) {
  const std::vector<Candidate> kept = candidates(logits);
  double left = random_.uniform() * total_weight(kept);
  for (const Candidate& candidate : kept) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return kept.back().token;
}

}  // namespace grille

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grille/core/random.h"
#include "grille/core/token.h"

namespace grille {

/// The filters apply in the order of the fields, each to what the one before left.
struct Sampling {
  double temperature = 0;  // 0 is greedy
  int64_t top_k = 0;       // keep the k likeliest; 0 keeps all
  double top_p = 1;        // keep the fewest likeliest whose probabilities reach p
  double min_p = 0;        // keep those at least this share as likely as the likeliest
  uint64_t seed = 0;
};

class Sampler {
 public:
  struct Candidate {
    Token token = 0;
    double weight = 0;  // 1 for the likeliest
  };

  /// Throws if a setting is out of range.
  explicit Sampler(const Sampling& settings);

  /// The tokens that pass the filters.
  std::vector<Candidate> candidates(std::span<const float> logits) const;
  Token pick(std::span<const float> logits);

 private:
  Sampling settings_;
  Random random_;
};

}  // namespace grille

#pragma once

#include <memory>
#include <vector>

#include "grille/ops/pair_scores.h"
#include "model/blocks/loader.h"
#include "model/forward/stream.h"

namespace grille {

/// One layer's u, v, w, R and S, in that order.
struct RelativeWeights {
  explicit RelativeWeights(const Loader& loader);

  DensePtr content_bias;
  DensePtr position_bias;
  DensePtr segment_bias;
  DensePtr position;
  DensePtr segments;
};

/// Transformer-XL's attention scores with relative segments (Yang et al., 2019), with u, v and w learned for
/// each head:
///
///     (q_i + u) . k_j  +  (q_i + v) . R sinusoid(p_i - p_j)  +  (q_i + w) . S[segment_i != segment_j]
///
/// The last two depend on the query, so they reach the kernel as a dense bias.
class RelativeScores {
 public:
  RelativeScores(const Stream& stream, int64_t farthest_distance);

  /// The queries for the keys' contents, and the bias.
  std::pair<Value, Value> terms(const RelativeWeights& weights, const Value& q) const;

 private:
  Value shifted(const Value& q, const Dense& bias) const;

  Tape& tape_;
  const ModelConfig& config_;
  Value sinusoids_;  // of each distance, from the lowest
  std::shared_ptr<std::vector<PairRows>> distances_ = std::make_shared<std::vector<PairRows>>();
  // Empty if none were given.
  std::shared_ptr<std::vector<PairRows>> segments_ = std::make_shared<std::vector<PairRows>>();
  int64_t pairs_ = 0;
};

}  // namespace grille

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "grille/ops/pair_scores.h"
#include "model/batch_layout.h"
#include "model/embedding.h"

namespace grille {

/// XLNet's attention scores (Yang et al., 2019), with u, v and w learned for each head:
///
///     (q_i + u) . k_j  +  (q_i + v) . R sinusoid(p_i - p_j)  +  (q_i + w) . S[segment_i != segment_j]
///
/// The last two depend on the query, so they reach the kernel as a dense bias.
class RelativeAttention {
 public:
  /// For the rows of one stream, of which sequence n has `counts[n]`.
  RelativeAttention(Tape& tape, const Network& network, const BatchLayout& layout, const Rows& rows,
                    std::span<const int64_t> counts);

  /// The queries for the keys' contents, and the bias.
  std::pair<Value, Value> terms(const RelativeWeights& weights, const Value& q) const;

 private:
  Value shifted(const Value& q, const Weight& bias) const;

  Tape& tape_;
  const ModelConfig& config_;
  Value sinusoids_;  // of each distance, from the lowest
  std::shared_ptr<std::vector<PairRows>> distances_ = std::make_shared<std::vector<PairRows>>();
  // Empty if none were given.
  std::shared_ptr<std::vector<PairRows>> segments_ = std::make_shared<std::vector<PairRows>>();
  int64_t pairs_ = 0;
};

}  // namespace grille

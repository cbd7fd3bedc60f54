#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/mask/mask.h"

namespace grille {

/// StableMask (Yin et al., ICML 2024): each future column t up to the horizon adds exp(-gamma t) to the
/// softmax's denominator.
struct StableMask {
  int64_t horizon = 0;
  /// One for all heads or one for each. Empty for 2^(-8h / heads), h = 1...heads.
  std::vector<double> gamma;
};

/// With p a token's position (`Mask::positions`, unless given) and h the head:
///
///     s = softcap(scale q.k) - alibi[h] |p_i - p_j| + relative_bias[h, p_j - p_i] + bias[b, h, i, j]
///     w = exp(s) / (sum over visible keys of exp(s) + exp(sinks[h]) + StableMask's sum)
///     o = sum over visible keys of dropout(w relative_gain[h, p_j - p_i]) v
///
/// Every term is optional. Views must outlive the call.
struct ScoreTerms {
  std::optional<float> softcap;  // c tanh(x / c)
  std::vector<float> alibi;      // [heads]
  ConstMatrix relative_bias;     // [heads, 2R + 1], by the distance clamped to R
  StridedOf<const float> bias;   // [batch, heads, queries, keys], each of which may be 1
  std::vector<float> sinks;      // [heads]
  std::optional<StableMask> stablemask;
  ConstMatrix relative_gain;  // [heads, 2R + 1]
  double dropout = 0;
  uint64_t seed = 0;               // of the dropout
  std::vector<int64_t> positions;  // [batch, keys]
};

/// What the terms come to for each token. Making one checks the terms against the mask and its extent.
struct TokenTerms {
  TokenTerms(const ScoreTerms& terms, const Mask& mask, const Extent& extent);

  // Each is empty when no term needs it.
  std::vector<int32_t> query_positions;  // [batch, queries]
  std::vector<int32_t> key_positions;    // [batch, keys]
  /// [batch, heads, queries]: the log of the sink's and StableMask's part of the denominator.
  std::vector<double> log_z;
};

/// [batch, heads, queries, keys]: the pairs that the terms' dropout keeps.
BoolArray dropout_keeps(const ScoreTerms& terms, const Extent& extent);

}  // namespace grille

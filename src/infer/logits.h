#pragma once

#include <cmath>
#include <span>

#include "grille/core/tensor.h"
#include "grille/ops/rowwise.h"
#include "offered/core/fail.h"

namespace grille {

/// One row of [outputs, classes].
inline std::span<const float> logits_at(const Tensor& logits, int64_t row) {
  return logits.floats().subspan(row * logits.extent(1), logits.extent(1));
}

/// Throws unless a logit, or the normaliser of a row, is finite.
inline double check_finite(double value) {
  if (!std::isfinite(value)) fail("model: its logits are not finite. Its weights may be damaged.");
  return value;
}

inline double finite_normaliser(std::span<const float> logits) {
  return check_finite(log_sum_exp(logits));
}

}  // namespace grille

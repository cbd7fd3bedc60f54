#pragma once

#include <cstdint>
#include <span>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/kernels/activation.h"

/// Operations that treat each token on its own.
namespace grille {

enum class NormKind { rms, layer };

struct Norm {
  NormKind kind = NormKind::rms;
  float epsilon = 1e-5F;
  Tensor gain;  // f32 [width]
  Tensor bias;  // f32 [width], or undefined

  /// A row may hold several groups of `width` columns, such as heads. `out` may be `in`.
  void apply(ConstMatrix in, Matrix out) const;
};

/// x = activation(x).
void activate(Activation activation, Matrix x);
/// x = activation(x) * gate.
void activate(Activation activation, Matrix x, ConstMatrix gate);

/// Rotary position embedding for a list of tokens. Column d of a head turns with column d + dim / 2.
class Rotation {
 public:
  /// `frequencies` holds dim / 2 angles for one step of position.
  Rotation(std::span<const float> frequencies, std::span<const int64_t> positions);

  /// `heads` has a row for each position, with any number of heads side by side.
  void apply(Matrix heads) const;

 private:
  Tensor angles_;  // [tokens, dim]: cosines, then sines
};

/// log(sum(exp(logits))): subtract it from a logit to get a log-probability.
double log_sum_exp(std::span<const float> logits);

}  // namespace grille

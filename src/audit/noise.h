#pragma once

#include "audit/runner.h"

namespace grille::audit {

/// How much a model's outputs move when, in exact arithmetic, they would not.
struct Noise {
  double repeated = 0;  // on the same input
  double reshaped = 0;  // on the same tokens in another shape
  /// An output's bits depend on nothing but the shapes and the tokens that it reads.
  bool exact = true;
  double epsilon = 0;

  double floor(bool same_shape) const;
  /// The largest difference that this noise explains, among numbers of magnitude `scale`.
  double limit(bool same_shape, double scale) const;
};

/// Whether a difference among numbers of magnitude `scale` is small enough to be f32 rounding that spread.
bool may_be_row_rounding(double size, double scale);

/// How far an exact model's outputs move by rounding when tokens change that they do not read. A causal
/// convolution by FFT mixes a whole row, and then cancels what came from later tokens, but not to the last
/// bit.
double measure_row_rounding(Runner& runner, int64_t length);

/// `stochastic` says that the model draws random numbers, which another shape would draw differently.
Noise measure_noise(Runner& runner, int64_t length, bool stochastic);

}  // namespace grille::audit

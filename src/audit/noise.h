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

/// `stochastic` says that the model draws random numbers, which another shape would draw differently.
Noise measure_noise(Runner& runner, int64_t length, bool stochastic);

}  // namespace grille::audit

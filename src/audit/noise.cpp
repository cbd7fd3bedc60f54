#include "audit/noise.h"

#include <algorithm>

#include "audit/difference.h"
#include "audit/reach.h"

namespace grille::audit {
namespace {

constexpr double f32_epsilon = 0x1p-23;

// A few samples of the noise may miss its rare roundings, so the limit is never below this share of the
// outputs' magnitude: 3e-5 in f32, 0.4% in f16 and 3% in bf16.
double rounding_share(double epsilon) {
  return std::max(256 * f32_epsilon, 4 * epsilon);
}

}  // namespace

double Noise::floor(bool same_shape) const {
  return same_shape && exact ? 0 : std::max(repeated, reshaped);
}

// Even an exact model may round through what it does not read, as a causal convolution by FFT does.
double Noise::limit(bool same_shape, double scale) const {
  if (same_shape && exact) return 16 * f32_epsilon * scale;
  return std::max(4 * floor(same_shape), rounding_share(epsilon) * scale);
}

Noise measure_noise(Runner& runner, int64_t length, bool stochastic) {
  const Description& model = runner.description();
  const Input alone = runner.input(length);
  const Outputs outputs = runner.run(alone);
  const std::vector<Match> all = matches_from({}, {}, length, true);
  const Difference repeated = difference_of(outputs, runner.run_again(alone), all);
  Noise noise{
      .repeated = repeated.size, .exact = repeated.size == 0 && !model.routed, .epsilon = model.epsilon};
  // What is far beyond rounding is a fault that its own probe will find, and must not hide the others.
  const auto count = [&](double size) {
    if (size <= 4 * rounding_share(model.epsilon) * repeated.scale)
      noise.reshaped = std::max(noise.reshaped, size);
  };
  try {
    Input twice = alone;
    twice.batch = 2;
    twice.tokens.insert(twice.tokens.end(), alone.tokens.begin(), alone.tokens.end());
    const Outputs doubled = runner.run_again(twice);
    if (!stochastic) count(difference_of(outputs, doubled, all).size);
    const double moved =
        difference_of(doubled, runner.run_again(runner.changed(twice, length, length)), all).size;
    count(moved);
    if (moved > 0) noise.exact = false;
    const int64_t half = length / 2;
    if (!stochastic && !fixed_length(model) && declared_cuts(model, length)[half]) {
      Input start = alone;
      start.length = half;
      start.tokens.resize(half);
      count(difference_of(outputs, runner.run_again(start), matches_from({}, {}, half, false)).size);
    }
  } catch (const Refusal&) {
    return noise;  // it takes one shape only
  }
  return noise;
}

}  // namespace grille::audit

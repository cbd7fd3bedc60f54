#include "audit/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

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

/// The largest part of two changes' joint effect that is not the sum of their effects alone.
double interplay(const std::array<Outputs, 4>& neither_one_other_both, const Positions& skipped) {
  double largest = 0;
  for (int64_t position = 0; position < std::ssize(skipped); ++position) {
    if (skipped[position]) continue;
    const auto at = [&](size_t run) { return output_at(neither_one_other_both.at(run), {0, position}); };
    const std::array runs = {at(0), at(1), at(2), at(3)};
    for (size_t index = 0; index < runs[0].size(); ++index) {
      const double gap = (runs[3][index] - runs[2][index]) - (runs[1][index] - runs[0][index]);
      if (std::isfinite(gap)) largest = std::max(largest, std::abs(gap));
    }
  }
  return largest;
}

}  // namespace

// In 16 bits a faint leak only flips a rounding here and there, and so could not be told from one.
bool may_be_row_rounding(double size, double scale) {
  return size <= 16 * rounding_share(f32_epsilon) * scale;
}

// A hidden token's effect cannot be the measure, since a leak has one too. But the faint leaks of two tokens
// add up, while every change of a token draws the roundings anew. So the measure is what does not add up, for
// the pair of tokens where that is least.
double measure_row_rounding(Runner& runner, int64_t length) {
  // Late, to leave many outputs before them, and in one block of 8 with some of those.
  const int64_t first = length >= 16 ? length / 16 * 16 - 6 : std::max<int64_t>(length - 3, 0);
  const std::array tokens =
      length >= 16 ? std::array{first, first + 2, first + 5} : std::array{first, first + 1, length - 1};
  Positions changed(length);
  for (const int64_t token : tokens) changed[token] = true;
  const Positions moved = Reach(runner.description(), length).moved_by(changed);
  const Input base = runner.input(length);
  const Input others = runner.relabelled(base, 1);
  const auto run_with = [&](std::initializer_list<int64_t> positions) {
    Input input = base;
    for (const int64_t position : positions) input.tokens[position] = others.tokens[position];
    return runner.run(input);
  };
  double least = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < tokens.size(); ++index) {
    const int64_t one = tokens.at(index);
    const int64_t other = tokens.at((index + 1) % tokens.size());
    least = std::min(
        least, interplay({run_with({}), run_with({one}), run_with({other}), run_with({one, other})}, moved));
  }
  return least;
}

double Noise::floor(bool same_shape) const {
  return same_shape && exact ? 0 : std::max(repeated, reshaped);
}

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

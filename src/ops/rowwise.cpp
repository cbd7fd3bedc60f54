#include "grille/ops/rowwise.h"

#include <cmath>

#include "core/fail.h"
#include "grille/core/threads.h"
#include "kernels/rowwise.h"

namespace grille {
namespace {

/// Calls `body(first_row, rows)` on enough rows at a time to be worth handing to a thread.
void for_row_blocks(ConstMatrix x, const std::function<void(int64_t, int64_t)>& body) {
  constexpr int64_t block_floats = 16384;
  parallel_ranges(x.rows, block_floats / std::max<int64_t>(x.columns, 1),
                  [&](int64_t begin, int64_t end) { body(begin, end - begin); });
}

void check_alike(std::string_view operation, ConstMatrix one, ConstMatrix other) {
  if (one.rows != other.rows || one.columns != other.columns) {
    fail("{}: one matrix is [{}, {}] but the other is [{}, {}].", operation, one.rows, one.columns,
         other.rows, other.columns);
  }
}

}  // namespace

void Norm::apply(ConstMatrix in, Matrix out) const {
  check_alike("norm", in, out);
  const int64_t width = gain.size();
  if (width == 0 || in.columns % width != 0 || (bias.defined() && bias.size() != width)) {
    fail("norm: {} gains and {} biases do not fit rows of {}.", width, bias.size(), in.columns);
  }
  const kernels::NormWeights weights{gain.floats().data(), bias.floats().data(), epsilon,
                                     kind == NormKind::layer};
  for_row_blocks(in, [&](int64_t first, int64_t rows) {
    for (int64_t column = 0; column < in.columns; column += width) {
      kernels::normalize(in.slice_rows(first, rows).slice_columns(column, width), weights,
                         out.slice_rows(first, rows).slice_columns(column, width));
    }
  });
}

void activate(Activation activation, Matrix x) {
  for_row_blocks(
      x, [&](int64_t first, int64_t rows) { kernels::activate(activation, x.slice_rows(first, rows), {}); });
}

void activate(Activation activation, Matrix x, ConstMatrix gate) {
  check_alike("activate", x, gate);
  for_row_blocks(x, [&](int64_t first, int64_t rows) {
    kernels::activate(activation, x.slice_rows(first, rows), gate.slice_rows(first, rows));
  });
}

Rotation::Rotation(std::span<const float> frequencies, std::span<const int64_t> positions)
    : angles_(Tensor::empty({std::ssize(positions), 2 * std::ssize(frequencies)})) {
  const int64_t half = std::ssize(frequencies);
  const std::span<float> angles = angles_.floats();
  parallel_ranges(std::ssize(positions), 64, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      for (int64_t d = 0; d < half; ++d) {
        // Rounded to f32, as it was when the models were trained.
        const float angle = static_cast<float>(positions[token]) * frequencies[d];
        angles[2 * half * token + d] = std::cos(angle);
        angles[2 * half * token + half + d] = std::sin(angle);
      }
    }
  });
}

void Rotation::apply(Matrix heads) const {
  const int64_t dim = angles_.extent(1);
  if (dim == 0 || heads.rows != angles_.extent(0) || heads.columns % dim != 0) {
    fail("rotation: it is for {} tokens with heads of {}, not [{}, {}].", angles_.extent(0), dim, heads.rows,
         heads.columns);
  }
  const ConstMatrix angles{angles_.floats().data(), heads.rows, dim, dim};
  for_row_blocks(heads, [&](int64_t first, int64_t rows) {
    kernels::rotate(heads.slice_rows(first, rows), angles.slice_rows(first, rows));
  });
}

double log_sum_exp(std::span<const float> logits) {
  return kernels::log_sum_exp(logits);
}

}  // namespace grille

#include "grille/ops/rowwise.h"

#include <cmath>

#include "offered/core/numbers.h"
#include "offered/kernels/dropout.h"
#include "offered/kernels/rowwise.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

// A switch, so that the compiler names a kind that is left out.
bool is_centred(NormKind kind) {
  switch (kind) {
    case NormKind::layer:
      return true;
    case NormKind::rms:
      break;
  }
  return false;
}

kernels::NormWeights weights_of(const Norm& norm) {
  return {norm.gain->value.floats().data(), norm.bias ? norm.bias->value.floats().data() : nullptr,
          norm.epsilon, is_centred(norm.kind)};
}

void normalize_into(ConstMatrix in, const Norm& norm, Matrix out) {
  const int64_t width = norm.gain->value.size();
  for_row_blocks(in, [&](int64_t first, int64_t rows) {
    for (int64_t column = 0; column < in.columns; column += width) {
      kernels::normalize(in.slice_rows(first, rows).slice_columns(column, width), weights_of(norm),
                         out.slice_rows(first, rows).slice_columns(column, width));
    }
  });
}

void normalize_backward(Tape& tape, Variable& x, const Norm& norm, Buffer& d_out) {
  const ConstMatrix in = tape.value_of(x);
  const int64_t width = norm.gain->value.size();
  const bool adds = static_cast<bool>(x.gradient);
  const Matrix d_in = adds ? x.gradient.view : d_out.view;
  if (norm.bias && norm.bias->learns()) {
    for (int64_t column = 0; column < in.columns; column += width)
      add_column_sums(d_out.view.slice_columns(column, width), norm.bias->gradient.floats().data());
  }
  const Buffer d_gains = tape.zeros(divide_up(in.rows, rows_per_block(in)), width);
  for_row_blocks(in, [&](int64_t first, int64_t rows) {
    for (int64_t column = 0; column < in.columns; column += width) {
      const auto own = [&](auto matrix) {
        return matrix.slice_rows(first, rows).slice_columns(column, width);
      };
      kernels::normalize_backward(
          own(in), weights_of(norm),
          {own(d_out.view), own(d_in), adds, d_gains.view.row(first / rows_per_block(in))});
    }
  });
  if (norm.gain->learns()) add_column_sums(d_gains.view, norm.gain->gradient.floats().data());
  if (!adds) tape.add_gradient(x, std::move(d_out));
}

}  // namespace

Value normalize(Tape& tape, const Value& x, const Norm& norm) {
  if (!norm.gain) return x;
  const int64_t width = norm.gain->value.size();
  if (width == 0 || x->columns() % width != 0 || (norm.bias && norm.bias->value.size() != width)) {
    fail("norm: {} gains and {} biases do not fit rows of {}.", width,
         norm.bias ? norm.bias->value.size() : 0, x->columns());
  }
  Value out = tape.variable(x->rows(), x->columns());
  normalize_into(tape.value_of(*x), norm, out->value.view);
  if (!tape.records()) return out;
  out->remake = [&tape, x, norm](Matrix again) { normalize_into(tape.value_of(*x), norm, again); };
  tape.record(out, {x}, {norm.gain, norm.bias},
              [&tape, x, norm](Buffer& d_out) { normalize_backward(tape, *x, norm, d_out); });
  return out;
}

Value activate(Tape& tape, Activation activation, const Value& x, const Value& gate) {
  if (gate) check_alike("activate", x->value.view, gate->value.view);
  const auto gate_rows = [gate](int64_t first, int64_t rows) {
    return gate ? gate->value.view.slice_rows(first, rows) : Matrix();
  };
  const auto compute = [=](Matrix out) {
    for_row_blocks(out, [&](int64_t first, int64_t rows) {
      kernels::activate(activation, x->value.view.slice_rows(first, rows), gate_rows(first, rows),
                        out.slice_rows(first, rows));
    });
  };
  Value out = tape.records() ? tape.variable(x->rows(), x->columns()) : x;
  compute(out->value.view);
  if (!tape.records()) return out;
  out->remake = compute;

  // The inputs are not needed again, so their gradients take their place.
  tape.record(out, {x, gate}, {}, [=, &tape](Buffer& d_out) {
    for_row_blocks(d_out.view, [&](int64_t first, int64_t rows) {
      kernels::activate_backward(activation, x->value.view.slice_rows(first, rows), gate_rows(first, rows),
                                 d_out.view.slice_rows(first, rows));
    });
    tape.add_gradient(*x, x->value);
    if (gate) tape.add_gradient(*gate, gate->value);
  });
  return out;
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

Rotation Rotation::part(int64_t first, int64_t count) const {
  Rotation own = *this;
  own.angles_ = angles_.rows(first, first + count);
  return own;
}

void Rotation::apply(Matrix heads, bool backward) const {
  const int64_t dim = angles_.extent(1);
  if (dim == 0 || heads.rows != angles_.extent(0) || heads.columns % dim != 0) {
    fail("rotation: it is for {} tokens with heads of {}, not [{}, {}].", angles_.extent(0), dim, heads.rows,
         heads.columns);
  }
  const ConstMatrix angles{angles_.floats().data(), heads.rows, dim, dim};
  for_row_blocks(heads, [&](int64_t first, int64_t rows) {
    kernels::rotate(heads.slice_rows(first, rows), angles.slice_rows(first, rows), backward);
  });
}

void rotate(Tape& tape, const Value& x, const Rotation& rotation) {
  rotation.apply(x->value.view);
  x->remake = {};
  if (tape.records()) tape.record(x, {x}, {}, [rotation](Buffer& d_x) { rotation.apply(d_x.view, true); });
}

void drop_out(Tape& tape, const Value& x, double rate, std::vector<uint64_t> streams) {
  const bool is_rate = rate >= 0 && rate < 1;
  if (!is_rate || std::ssize(streams) != x->rows())
    fail("dropout: it takes a rate from 0 to below 1, and a stream for each row.");
  const auto drop = [rate, streams = std::move(streams)](Buffer& buffer) {
    for_rows(buffer.view, [&](int64_t row) {
      kernels::drop_out(row_of(buffer.view, row), streams[row], kernels::drop_threshold(rate),
                        static_cast<float>(1 / (1 - rate)));
    });
  };
  drop(x->value);
  x->remake = {};
  tape.record(x, {x}, {}, drop);
}

Value add(Tape& tape, const Value& left, const Value& right) {
  check_alike("add", left->value.view, right->value.view);
  Value out = tape.records() ? tape.variable(left->rows(), left->columns()) : left;
  if (out != left) copy_rows(out->value.view, tape.value_of(*left));
  add_rows(out->value.view, tape.value_of(*right));
  tape.record(out, {left, right}, {}, [&tape, left, right](Buffer& d_out) {
    Buffer copy = tape.buffer(d_out.view.rows, d_out.view.columns);
    copy_rows(copy.view, d_out.view);
    tape.add_gradient(*right, std::move(copy));
    tape.add_gradient(*left, std::move(d_out));
  });
  return out;
}

Value mean_rows(Tape& tape, const Value& x, std::vector<RowRange> ranges) {
  for (const RowRange& range : ranges) {
    if (range.begin < 0 || range.begin > range.end || range.end > x->rows())
      fail("mean: rows {} to {} are not some of {}.", range.begin, range.end, x->rows());
  }
  const auto weight_of = [](RowRange range) { return 1 / static_cast<float>(range.end - range.begin); };
  const ConstMatrix in = tape.value_of(*x);
  Value out = tape.variable(std::ssize(ranges), in.columns);
  for_rows(out->value.view, [&](int64_t index) {
    const std::span<float> mean = row_of(out->value.view, index);
    std::ranges::fill(mean, 0.0F);
    for (int64_t row = ranges[index].begin; row < ranges[index].end; ++row)
      kernels::add_scaled(mean, in.row(row), weight_of(ranges[index]));
  });

  tape.record(out, {x}, {}, [&tape, x, weight_of, ranges = std::move(ranges)](Buffer& d_out) {
    if (!x->gradient) x->gradient = tape.zeros(x->rows(), x->columns());
    for (int64_t index = 0; index < d_out.view.rows; ++index) {
      for (int64_t row = ranges[index].begin; row < ranges[index].end; ++row)
        kernels::add_scaled(row_of(x->gradient.view, row), d_out.view.row(index), weight_of(ranges[index]));
    }
  });
  return out;
}

double log_sum_exp(std::span<const float> logits) {
  return kernels::log_sum_exp(logits);
}

}  // namespace grille

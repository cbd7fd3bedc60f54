#include "grille/ops/projection.h"

#include <atomic>

#include "kernels/product.h"
#include "kernels/rowwise.h"
#include "ops/row_blocks.h"

namespace grille {
namespace {

using kernels::Operand;
using kernels::product;
using Range = Projection::Range;

/// Calls `visit(range, column)` for each run of outputs, with the column of the result where it starts.
template <class Visit>
void for_each_range(const Projection& projection, Visit visit) {
  if (projection.ranges.empty()) return visit(Range{0, projection.outputs()}, 0);
  int64_t column = 0;
  for (const Range& range : projection.ranges) {
    visit(range, column);
    column += range.count;
  }
}

/// A weight of [outputs, inputs], or of the transpose, with what it multiplies.
struct Factor {
  Parameter& weight;
  bool transposed = false;
  Range range;
  float scale = 1;

  Operand of(Tensor& tensor) const {
    return Operand{matrix_of(tensor), transposed}.slice_rows(range.first, range.count);
  }

  void forward(ConstMatrix in, Matrix out, ConstMatrix start, const float* bias = nullptr) const {
    product({{in}, of(weight.value).flipped(), out, start, bias, scale});
  }

  /// `d_in` is null if it is not wanted.
  void backward(ConstMatrix in, ConstMatrix d_out, Matrix d_in, bool adds) const {
    if (d_in.data != nullptr)
      product({{d_out}, of(weight.value), d_in, adds ? d_in : Matrix(), nullptr, scale});
    if (!weight.learns()) return;
    const Matrix all = matrix_of(weight.gradient);
    const Matrix own =
        transposed ? all.slice_columns(range.first, range.count) : all.slice_rows(range.first, range.count);
    product({{transposed ? in : d_out, true}, {transposed ? d_out : in}, own, own, nullptr, scale});
  }
};

Factor lora_down(const Projection& projection) {
  return {*projection.lora_a, false, {0, projection.lora_a->value.extent(0)}};
}

/// `low` is LoRA's x A^T.
void project_rows(const Projection& projection, ConstMatrix in, Matrix low, ConstMatrix start, Matrix out) {
  if (!projection.weight) {
    if (start.data == nullptr) return projection.packed.apply(in, out);
    if (start.data != out.data) copy_rows(out, start);
    return projection.packed.add(in, out);
  }
  if (projection.lora_a) lora_down(projection).forward(in, low, {});
  for_each_range(projection, [&](Range range, int64_t column) {
    const Matrix own = out.slice_columns(column, range.count);
    Factor{*projection.weight, projection.transposed, range}.forward(
        in, own, start.data == nullptr ? start : start.slice_columns(column, range.count),
        projection.bias ? projection.bias->value.floats().data() + range.first : nullptr);
    if (projection.lora_a)
      Factor{*projection.lora_b, false, range, projection.lora_scale}.forward(low, own, own);
  });
}

struct RowGradients {
  ConstMatrix out;
  Matrix low;
  Matrix in;  // null if it is not wanted
  bool adds = false;
};

void project_backward(const Projection& projection, ConstMatrix in, ConstMatrix low, const RowGradients& d) {
  if (!projection.weight) fail("projection: packed weights have no backward pass.");
  for_each_range(projection, [&](Range range, int64_t column) {
    const ConstMatrix own = d.out.slice_columns(column, range.count);
    Factor{*projection.weight, projection.transposed, range}.backward(in, own, d.in, d.adds || column > 0);
    if (projection.bias && projection.bias->learns())
      add_column_sums(own, projection.bias->gradient.floats().data() + range.first);
    if (projection.lora_a)
      Factor{*projection.lora_b, false, range, projection.lora_scale}.backward(low, own, d.low, column > 0);
  });
  if (projection.lora_a) lora_down(projection).backward(in, d.low, d.in, true);
}

void check_input(std::string_view operation, const Variable& in, const Projection& projection) {
  if (!projection || in.columns() != projection.inputs())
    fail("{}: the weights take {} inputs, not {}.", operation, projection.inputs(), in.columns());
}

}  // namespace

int64_t Projection::inputs() const {
  return weight ? weight->value.extent(transposed ? 0 : 1) : packed.inputs();
}

int64_t Projection::outputs() const {
  if (!weight) return packed.outputs();
  int64_t count = ranges.empty() ? weight->value.extent(transposed ? 1 : 0) : 0;
  for (const Range& range : ranges) count += range.count;
  return count;
}

Projection Projection::frozen() const {
  if (lora_a) fail("projection: merge LoRA into the weights before freezing them.");
  if (!weight) return *this;
  std::vector<Linear::Part> parts;
  for_each_range(*this, [&](Range range, int64_t) {
    parts.push_back({weight->value, bias ? bias->value : Tensor(), transposed, range.first, range.count});
  });
  return {.packed = Linear(parts)};
}

Value project(Tape& tape, const Value& in, const Projection& projection, const Value& residual) {
  check_input("project", *in, projection);
  Value out = residual && !tape.records() ? residual : tape.variable(in->rows(), projection.outputs());
  if (residual) check_alike("project", residual->value.view, {nullptr, in->rows(), projection.outputs()});
  const Buffer low =
      projection.lora_a ? tape.buffer(in->rows(), projection.lora_a->value.extent(0)) : Buffer();
  project_rows(projection, tape.value_of(*in), low.view, residual ? residual->value.view : Matrix(),
               out->value.view);
  if (!tape.records()) return out;

  tape.record(out, {in, residual}, {projection.weight, projection.bias, projection.lora_a, projection.lora_b},
              [&tape, in, projection, residual, low](Buffer& d_out) {
                const bool adds = static_cast<bool>(in->gradient);
                if (in->tracked && !adds) in->gradient = tape.buffer(in->rows(), in->columns());
                const Buffer d_low = low ? tape.buffer(low.view.rows, low.view.columns) : Buffer();
                const bool reads_input =
                    projection.lora_a || (projection.weight && projection.weight->learns());
                project_backward(projection, reads_input ? tape.value_of(*in) : ConstMatrix(), low.view,
                                 {d_out.view, d_low.view, in->gradient.view, adds});
                if (residual) tape.add_gradient(*residual, std::move(d_out));
              });
  return out;
}

void add_embeddings(Tape& tape, const Value& x, const Projection& table, std::vector<int64_t> rows,
                    float scale) {
  check_input("embedding", *x, table);
  if (std::ssize(rows) != x->rows() || table.transposed || !table.ranges.empty() || table.bias ||
      table.lora_a)
    fail("embedding: it takes a plain table, and one index for each of {} rows.", x->rows());
  for (const int64_t row : rows) {
    if (row < -1 || row >= table.outputs())
      fail("embedding: a table of {} rows has no row {}.", table.outputs(), row);
  }
  const Matrix out = x->value.view;
  for_row_blocks(out, [&](int64_t first, int64_t count) {
    std::vector<float> unpacked;
    for (int64_t row = first; row < first + count; ++row) {
      if (rows[row] < 0) continue;
      if (!table.weight) {
        unpacked.assign(out.columns, 0);
        table.packed.add_row(rows[row], unpacked);
      }
      kernels::add_scaled(row_of(out, row),
                          table.weight ? matrix_of(table.weight->value).row(rows[row]) : unpacked.data(),
                          scale);
    }
  });

  tape.record(x, {}, {table.weight}, [weight = table.weight, rows = std::move(rows), scale](Buffer& d_x) {
    const Matrix d_table = matrix_of(weight->gradient);
    for (int64_t row = 0; row < d_x.view.rows; ++row) {
      if (rows[row] >= 0) kernels::add_scaled(row_of(d_table, rows[row]), d_x.view.row(row), scale);
    }
  });
}

Losses cross_entropy(Tape& tape, const Value& states, const Projection& head,
                     std::span<const int32_t> targets, float weight) {
  check_input("cross_entropy", *states, head);
  const int64_t rows = states->rows();
  const int64_t classes = head.outputs();
  if (std::ssize(targets) != rows || head.lora_a)
    fail("cross_entropy: it takes a plain head, and one target for each of {} rows.", rows);
  for (const int32_t target : targets) {
    if (target < 0 || target >= classes)
      fail("cross_entropy: the target {} is not one of {} classes.", target, classes);
  }
  // Each block streams the head three times, so it is as tall as 16 MB of logits allow.
  const int64_t block = std::clamp<int64_t>((int64_t{1} << 22) / classes, 128, classes < 1024 ? 4096 : 512);
  Losses losses{std::vector<double>(rows)};
  std::atomic<int64_t> correct = 0;
  const ConstMatrix in = tape.value_of(*states);
  Buffer d_states = tape.records() && states->tracked ? tape.buffer(rows, in.columns) : Buffer();
  const Buffer buffer = tape.buffer(std::min(rows, block), classes);
  for (int64_t first = 0; first < rows; first += block) {
    const Matrix logits = buffer.view.slice_rows(0, std::min(block, rows - first));
    project_rows(head, in.slice_rows(first, logits.rows), {}, {}, logits);
    for_rows(logits, [&](int64_t row) {
      const std::span<float> own = row_of(logits, row);
      const int32_t target = targets[first + row];
      const double normaliser = kernels::log_sum_exp(own);
      losses.each[first + row] = normaliser - own[target];
      if (!tape.records()) {
        if (kernels::index_of_largest(own) == target) ++correct;
        return;
      }
      kernels::scaled_softmax(own, normaliser, weight);
      own[target] -= weight;
    });
    if (!tape.records()) continue;
    project_backward(
        head, in.slice_rows(first, logits.rows), {},
        {.out = logits, .in = d_states ? d_states.view.slice_rows(first, logits.rows) : Matrix()});
  }
  losses.correct = correct;
  if (d_states) tape.add_gradient(*states, std::move(d_states));
  return losses;
}

}  // namespace grille

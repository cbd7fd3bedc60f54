#include "offered/ops/dense.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "offered/kernels/rowwise.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

void check_input(std::string_view operation, const Variable& in, const Dense& dense) {
  if (dense.inputs() == 0 || in.columns() != dense.inputs())
    fail("{}: the weights take {} inputs, not {}.", operation, dense.inputs(), in.columns());
}

/// Replaces capped logits with the gradient of `weight` times the loss, as to the logits before the cap.
void logits_to_gradient(std::span<float> logits, int32_t target, double normaliser, float weight,
                        float softcap) {
  const std::vector<float> capped(logits.begin(), softcap == 0 ? logits.begin() : logits.end());
  kernels::scaled_softmax(logits, normaliser, weight);
  logits[target] -= weight;
  for (size_t index = 0; index < capped.size(); ++index)
    logits[index] *= 1 - capped[index] * capped[index] / (softcap * softcap);
}

}  // namespace

Value project(Tape& tape, const Value& in, const DensePtr& dense, const Value& residual) {
  check_input("project", *in, *dense);
  Value out = residual && !tape.records() ? residual : tape.variable(in->rows(), dense->outputs());
  if (residual) check_alike("project", residual->value.view, {nullptr, in->rows(), dense->outputs()});
  const Buffer saved =
      dense->forward(tape, tape.value_of(*in), residual ? residual->value.view : Matrix(), out->value.view);
  if (!tape.records()) return out;

  const auto [weight, bias, lora_a, lora_b] = dense->weights();
  tape.record(out, {in, residual}, {weight, bias, lora_a, lora_b},
              [&tape, in, dense, residual, saved](Buffer& d_out) {
                const bool adds = static_cast<bool>(in->gradient);
                if (in->tracked && !adds) in->gradient = tape.buffer(in->rows(), in->columns());
                dense->backward(tape, [&] { return tape.value_of(*in); }, saved,
                                {d_out.view, in->gradient.view, adds});
                if (residual) tape.add_gradient(*residual, std::move(d_out));
              });
  return out;
}

std::vector<Value> project_all(Tape& tape, const Value& in, std::span<const DensePtr> denses) {
  std::vector<Value> outs;
  std::vector<Linear::Output> together;
  for (const DensePtr& dense : denses) {
    const bool joins = dense->packed() != nullptr && !tape.records();
    outs.push_back(joins ? tape.variable(in->rows(), dense->outputs()) : project(tape, in, dense));
    if (joins) together.push_back({dense->packed(), outs.back()->value.view});
  }
  if (!together.empty()) Linear::apply_all(tape.value_of(*in), together);
  return outs;
}

void add_embeddings(Tape& tape, const Value& x, const Dense& table, std::vector<int64_t> rows, float scale) {
  check_input("embedding", *x, table);
  if (std::ssize(rows) != x->rows()) fail("embedding: it takes one index for each of {} rows.", x->rows());
  for (const int64_t row : rows) {
    if (row < -1 || row >= table.outputs())
      fail("embedding: a table of {} rows has no row {}.", table.outputs(), row);
  }
  for_rows(x->value.view, [&](int64_t row) {
    if (rows[row] >= 0) table.add_row(rows[row], scale, row_of(x->value.view, row));
  });

  const Weight weight = table.weights()[0];
  tape.record(x, {}, {weight}, [weight, rows = std::move(rows), scale](Buffer& d_x) {
    const Matrix d_table = matrix_of(weight->gradient);
    for (int64_t row = 0; row < d_x.view.rows; ++row) {
      if (rows[row] >= 0) kernels::add_scaled(row_of(d_table, rows[row]), d_x.view.row(row), scale);
    }
  });
}

Losses cross_entropy(Tape& tape, const Value& states, const Dense& head, std::span<const int32_t> targets,
                     float weight, float softcap) {
  check_input("cross_entropy", *states, head);
  const int64_t rows = states->rows();
  const int64_t classes = head.outputs();
  if (std::ssize(targets) != rows) fail("cross_entropy: it takes one target for each of {} rows.", rows);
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
    const ConstMatrix part = in.slice_rows(first, logits.rows);
    const Buffer saved = head.forward(tape, part, {}, logits);
    for_rows(logits, [&](int64_t row) {
      const std::span<float> own = row_of(logits, row);
      const int32_t target = targets[first + row];
      if (softcap != 0) kernels::soft_cap(own, softcap);
      const double normaliser = kernels::log_sum_exp(own);
      losses.each[first + row] = normaliser - own[target];
      if (tape.records()) return logits_to_gradient(own, target, normaliser, weight, softcap);
      if (kernels::index_of_largest(own) == target) ++correct;
    });
    if (tape.records())
      head.backward(tape, [&] { return part; }, saved,
                    {logits, d_states ? d_states.view.slice_rows(first, logits.rows) : Matrix()});
  }
  losses.correct = correct;
  if (d_states) tape.add_gradient(*states, std::move(d_states));
  return losses;
}

Losses output_losses(Tape& tape, const Value& states, const Dense& head, std::span<const int32_t> targets,
                     float weight, bool is_squared_error) {
  check_input("loss", *states, head);
  const int64_t outputs = head.outputs();
  if (std::ssize(targets) != states->rows() * outputs)
    fail("loss: it takes {} targets for each of {} rows.", outputs, states->rows());
  const ConstMatrix in = tape.value_of(*states);
  const Buffer logits = tape.buffer(in.rows, outputs);
  const Buffer saved = head.forward(tape, in, {}, logits.view);
  Losses losses;
  for (const int32_t target : targets) {
    const int64_t index = std::ssize(losses.each);
    float& logit = logits.view.row(index / outputs)[index % outputs];
    const double x = logit;
    const double error =
        is_squared_error ? x - std::bit_cast<float>(target) : 1 / (1 + std::exp(-x)) - target;
    losses.each.push_back(is_squared_error
                              ? error * error
                              : std::max(x, 0.0) - x * target + std::log1p(std::exp(-std::abs(x))));
    if (!is_squared_error && std::abs(error) < 0.5) ++losses.correct;
    logit = weight * static_cast<float>(is_squared_error ? 2 * error : error);
  }
  if (!tape.records()) return losses;
  Buffer d_states = states->tracked ? tape.buffer(in.rows, in.columns) : Buffer();
  head.backward(tape, [&] { return in; }, saved, {logits.view, d_states.view});
  if (d_states) tape.add_gradient(*states, std::move(d_states));
  return losses;
}

}  // namespace grille

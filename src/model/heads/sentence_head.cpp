#include "offered/model/sentence_head.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// `offset` is the index of the first of `states` among the text's tokens.
void pool_states(SentencePooling pooling, ConstMatrix states, int64_t offset, float* out) {
  using enum SentencePooling;
  std::copy_n(states.row(pooling == last ? states.rows - 1 : 0), states.columns, out);
  if (pooling == first || pooling == last) return;
  std::vector<double> sums(states.columns);
  double total = 0;
  for (int64_t row = 0; row < states.rows; ++row) {
    const float* state = states.row(row);
    const auto weight = static_cast<double>(pooling == weighted_mean ? offset + row + 1 : 1);
    total += weight;
    if (pooling == max) {
      for (int64_t column = 0; column < states.columns; ++column)
        out[column] = std::max(out[column], state[column]);
    } else {
      for (int64_t column = 0; column < states.columns; ++column) sums[column] += weight * state[column];
    }
  }
  if (pooling == max) return;
  if (pooling == mean_by_root) total = std::sqrt(total);
  std::ranges::transform(sums, out, [&](double sum) { return static_cast<float>(sum / total); });
}

}  // namespace

void SentenceHead::ask(Sequence& sequence, int64_t prompt) const {
  int64_t end = std::ssize(sequence.tokens);
  int64_t begin = pools_prompt ? 0 : std::min(prompt, end - 1);
  if (poolings == std::vector{SentencePooling::first}) end = begin + 1;
  if (poolings == std::vector{SentencePooling::last}) begin = end - 1;
  sequence.outputs.emplace(end - begin);
  std::iota(sequence.outputs->begin(), sequence.outputs->end(), begin);
}

Tensor SentenceHead::vectors(std::span<const Sequence> batch, Tensor states) const {
  const Matrix all = matrix_of(states);
  Tensor pooled = Tensor::empty({std::ssize(batch), std::ssize(poolings) * all.columns});
  float* out = pooled.floats().data();
  int64_t row = 0;
  for (const Sequence& sequence : batch) {
    for (const SentencePooling pooling : poolings) {
      pool_states(pooling, all.slice_rows(row, std::ssize(*sequence.outputs)), sequence.outputs->front(),
                  out);
      out += all.columns;
    }
    row += std::ssize(*sequence.outputs);
  }
  for (const auto& step : steps) pooled = step(std::move(pooled));
  return pooled;
}

Tensor to_unit_rows(Tensor rows) {
  const Matrix all = matrix_of(rows);
  for (int64_t row = 0; row < all.rows; ++row) {
    const std::span<float> own = row_of(all, row);
    double squares = 0;
    for (const double value : own) squares += value * value;
    const double length = std::max(std::sqrt(squares), 1e-12);
    for (float& value : own) value = static_cast<float>(value / length);
  }
  return rows;
}

}  // namespace grille

#include "model/relative_attention.h"

#include <algorithm>
#include <cmath>

#include "model/rope.h"
#include "ops/row_blocks.h"

namespace grille {

RelativeAttention::RelativeAttention(Tape& tape, const Network& network, const BatchLayout& layout,
                                     const Rows& rows, std::span<const int64_t> counts)
    : tape_(tape), config_(network.config) {
  const int64_t farthest = network.farthest_distance > 0 ? network.farthest_distance : 1 << 24;
  int32_t lowest = 0;
  int32_t highest = 0;
  int64_t row = 0;
  for (size_t index = 0; index < counts.size(); ++index) {
    const BatchLayout::Span& span = layout.spans[index];
    PairRows distances{counts[index], span.memory_rows + span.rows};
    PairRows segments = distances;
    for (const int64_t end = row + counts[index]; row < end; ++row) {
      for (int64_t key = -span.memory_rows; key < span.rows; ++key) {
        const int64_t distance =
            rows.positions[row] - (key < 0 ? key : layout.positions[span.first_row + key]);
        distances.rows.push_back(static_cast<int32_t>(std::clamp(distance, -farthest, farthest)));
        lowest = std::min(lowest, distances.rows.back());
        highest = std::max(highest, distances.rows.back());
        if (layout.has_segments)
          segments.rows.push_back(
              rows.segments[row] != (key < 0 ? 0 : layout.segments[span.first_row + key]) ? 1 : 0);
      }
    }
    pairs_ += std::ssize(distances.rows);
    distances_->push_back(std::move(distances));
    if (layout.has_segments) segments_->push_back(std::move(segments));
  }
  for (PairRows& own : *distances_) {
    for (int32_t& distance : own.rows) distance -= lowest;
  }
  sinusoids_ = tape.variable(highest - lowest + 1, config_.width);
  const std::vector<float> frequencies = rope_frequencies(10000, config_.width);
  for_rows(sinusoids_->value.view, [&](int64_t index) {
    float* waves = sinusoids_->value.view.row(index);
    for (size_t d = 0; d < frequencies.size(); ++d) {
      waves[d] = std::sin(static_cast<float>(index + lowest) * frequencies[d]);
      waves[frequencies.size() + d] = std::cos(static_cast<float>(index + lowest) * frequencies[d]);
    }
  });
}

Value RelativeAttention::shifted(const Value& q, const Weight& bias) const {
  const Value biases = tape_.zero_variable(q->rows(), q->columns());
  add_embeddings(tape_, biases, {bias}, std::vector<int64_t>(q->rows()));
  return add(tape_, biases, q);
}

std::pair<Value, Value> RelativeAttention::terms(const RelativeWeights& weights, const Value& q) const {
  const float scale = 1 / std::sqrt(static_cast<float>(config_.head_dim));
  Value bias = tape_.zero_variable(1, config_.heads * pairs_);
  add_pair_scores(tape_, bias, shifted(q, weights.position_bias),
                  project(tape_, sinusoids_, weights.position), config_.heads, scale, distances_);
  if (!segments_->empty()) {
    const Value table = tape_.zero_variable(2, q->columns());
    add_embeddings(tape_, table, {weights.segments}, {0, 1});
    add_pair_scores(tape_, bias, shifted(q, weights.segment_bias), table, config_.heads, scale, segments_);
  }
  return {shifted(q, weights.content_bias), std::move(bias)};
}

}  // namespace grille

#include "model/blocks/relative_attention.h"

#include <algorithm>
#include <cmath>

#include "model/blocks/positions.h"
#include "offered/ops/row_blocks.h"

namespace grille {

RelativeWeights::RelativeWeights(const Loader& loader) {
  const int64_t all = loader.config.heads * loader.config.head_dim;
  const std::string prefix = loader.named("rel_attn.");
  const auto table = [&](const char* name, int64_t rows) {
    return learning_dense({loader.weights.small(prefix + name + ".weight", {rows, all}, {.deviation = 1})});
  };
  content_bias = table("r_w_bias", 1);
  position_bias = table("r_r_bias", 1);
  segment_bias = table("r_s_bias", 1);
  position = loader.weights.dense(
      {.name = prefix + "r", .outputs = all, .inputs = loader.config.width, .transposed = true});
  segments = table("seg_embed", 2);
}

RelativeScores::RelativeScores(const Stream& stream, int64_t farthest_distance)
    : tape_(stream.pass->tape), config_(stream.pass->config) {
  const BatchLayout& layout = stream.pass->layout;
  const int64_t farthest = farthest_distance > 0 ? farthest_distance : 1 << 24;
  int32_t lowest = 0;
  int32_t highest = 0;
  int64_t row = 0;
  for (const BatchLayout::Span& span : layout.spans) {
    PairRows distances{stream.rows_of(span), span.state_rows + span.rows};
    PairRows segments = distances;
    for (const int64_t end = row + stream.rows_of(span); row < end; ++row) {
      for (int64_t key = -span.state_rows; key < span.rows; ++key) {
        const int64_t distance =
            stream.positions[row] - (key < 0 ? key : layout.positions[span.first_row + key]);
        distances.rows.push_back(static_cast<int32_t>(std::clamp(distance, -farthest, farthest)));
        lowest = std::min(lowest, distances.rows.back());
        highest = std::max(highest, distances.rows.back());
        if (layout.has_segments)
          segments.rows.push_back(
              stream.segments[row] != (key < 0 ? 0 : layout.segments[span.first_row + key]) ? 1 : 0);
      }
    }
    pairs_ += std::ssize(distances.rows);
    distances_->push_back(std::move(distances));
    if (layout.has_segments) segments_->push_back(std::move(segments));
  }
  for (PairRows& own : *distances_) {
    for (int32_t& distance : own.rows) distance -= lowest;
  }
  sinusoids_ = tape_.variable(highest - lowest + 1, config_.width);
  const std::vector<float> frequencies = rope_frequencies(10000, config_.width);
  for_rows(sinusoids_->value.view, [&](int64_t index) {
    float* waves = sinusoids_->value.view.row(index);
    for (size_t d = 0; d < frequencies.size(); ++d) {
      waves[d] = std::sin(static_cast<float>(index + lowest) * frequencies[d]);
      waves[frequencies.size() + d] = std::cos(static_cast<float>(index + lowest) * frequencies[d]);
    }
  });
}

Value RelativeScores::shifted(const Value& q, const Dense& bias) const {
  const Value biases = tape_.zero_variable(q->rows(), q->columns());
  add_embeddings(tape_, biases, bias, std::vector<int64_t>(q->rows()));
  return add(tape_, biases, q);
}

std::pair<Value, Value> RelativeScores::terms(const RelativeWeights& weights, const Value& q) const {
  const float scale = 1 / std::sqrt(static_cast<float>(config_.head_dim));
  Value bias = tape_.zero_variable(1, config_.heads * pairs_);
  add_pair_scores(tape_, bias, shifted(q, *weights.position_bias),
                  project(tape_, sinusoids_, weights.position), config_.heads, scale, distances_);
  if (!segments_->empty()) {
    const Value table = tape_.zero_variable(2, q->columns());
    add_embeddings(tape_, table, *weights.segments, {0, 1});
    add_pair_scores(tape_, bias, shifted(q, *weights.segment_bias), table, config_.heads, scale, segments_);
  }
  return {shifted(q, *weights.content_bias), std::move(bias)};
}

}  // namespace grille

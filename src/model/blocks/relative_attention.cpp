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
    : scale_(1 / std::sqrt(static_cast<float>(stream.pass->config.head_dim))),
      farthest_(farthest_distance > 0 ? farthest_distance : 1 << 24),
      has_segments_(stream.pass->layout.has_segments),
      query_positions_(stream.positions),
      query_segments_(stream.segments) {
  const BatchLayout& layout = stream.pass->layout;
  RowRange all{0, 1};
  RowRange queries;
  for (const BatchLayout::Span& span : layout.spans) {
    queries = {queries.end, queries.end + stream.rows_of(span)};
    const int64_t first_key = std::ssize(key_positions_);
    for (int64_t key = -span.state_rows; key < span.rows; ++key) {
      key_positions_.push_back(key < 0 ? key : layout.positions[span.first_row + key]);
      key_segments_.push_back(key < 0 ? 0 : layout.segments[span.first_row + key]);
    }
    if (queries.begin == queries.end) continue;
    const RowRange own = distance_rows(queries, {first_key, std::ssize(key_positions_)});
    all = {std::min(all.begin, own.begin), std::max(all.end, own.end)};
  }
  lowest_ = all.begin;
  const int64_t width = stream.pass->config.width;
  sinusoids_ = stream.pass->tape.variable(all.end - all.begin, width);
  const std::vector<float> frequencies = rope_frequencies(10000, width);
  for_rows(sinusoids_->value.view, [&](int64_t index) {
    float* waves = sinusoids_->value.view.row(index);
    for (size_t d = 0; d < frequencies.size(); ++d) {
      waves[d] = std::sin(static_cast<float>(index + lowest_) * frequencies[d]);
      waves[frequencies.size() + d] = std::cos(static_cast<float>(index + lowest_) * frequencies[d]);
    }
  });
}

RowRange RelativeScores::distance_rows(RowRange queries, RowRange own_keys) const {
  const auto ends = [](std::span<const int64_t> positions, RowRange rows) {
    return std::ranges::minmax(positions.subspan(rows.begin, rows.end - rows.begin));
  };
  const auto [first_query, last_query] = ends(query_positions_, queries);
  const auto [first_key, last_key] = ends(key_positions_, own_keys);
  return {std::clamp(first_query - last_key, -farthest_, farthest_) - lowest_,
          std::clamp(last_query - first_key, -farthest_, farthest_) - lowest_ + 1};
}

void RelativeScores::add_pairs(Pairs& pairs, RowRange queries, RowRange own_keys,
                               int64_t first_distance_row) const {
  const auto add = [&](std::vector<PairRows>& to, auto row_of_pair) {
    PairRows& own = to.emplace_back(PairRows{queries.end - queries.begin, own_keys.end - own_keys.begin});
    own.rows.resize(own.queries * own.keys);
    int32_t* next = own.rows.data();
    for (int64_t query = queries.begin; query < queries.end; ++query) {
      for (int64_t key = own_keys.begin; key < own_keys.end; ++key)
        *next++ = static_cast<int32_t>(row_of_pair(query, key));
    }
  };
  add(*pairs.distances, [&](int64_t query, int64_t key) {
    return std::clamp(query_positions_[query] - key_positions_[key], -farthest_, farthest_) - lowest_ -
           first_distance_row;
  });
  if (has_segments_)
    add(*pairs.segments,
        [&](int64_t query, int64_t key) { return query_segments_[query] != key_segments_[key]; });
}

Value RelativeScores::attend_densely(Tape& tape, const Operands& given, const Pairs& pairs,
                                     const AttentionSetting& setting,
                                     std::vector<AttentionSpan> spans) const {
  int64_t count = 0;
  for (const PairRows& own : *pairs.distances) count += std::ssize(own.rows);
  const Value bias = tape.zero_variable(1, setting.heads * count);
  add_pair_scores(tape, bias, given[position_q], given[by_distance], setting.heads, scale_, pairs.distances);
  if (has_segments_)
    add_pair_scores(tape, bias, given[segment_q], given[by_segment], setting.heads, scale_, pairs.segments);
  return grille::attend(tape, given[content_q], given[keys], given[values], setting, std::move(spans), bias);
}

Value RelativeScores::attend_block(Tape& tape, const Operands& all, const QueryBlock& block,
                                   const AttentionSetting& setting, Operands& own, Rows& rows) const {
  rows = {block.queries, block.queries, block.queries,
          block.keys,    block.keys,    distance_rows(block.queries, block.keys),
          {0, 2}};
  for (size_t index = 0; index < operands; ++index) {
    if (!all[index]) continue;
    const auto& [memory, view] = all[index]->value;
    own[index] = std::make_shared<Variable>(
        Variable{.value = {memory, view.slice_rows(rows[index].begin, rows[index].end - rows[index].begin)},
                 .tracked = all[index]->tracked});
  }
  Pairs pairs;
  add_pairs(pairs, block.queries, block.keys, rows[by_distance].begin);
  return attend_densely(tape, own, pairs, setting, {block.span});
}

Value RelativeScores::attend_by_blocks(Tape& tape, const Operands& all, const AttentionSetting& setting,
                                       std::vector<AttentionSpan> spans) const {
  const auto slice = [](Matrix whole, RowRange rows) {
    return whole.slice_rows(rows.begin, rows.end - rows.begin);
  };
  Value out = tape.variable(all[content_q]->rows(), all[content_q]->columns());
  Tape unrecorded;
  for_each_query_block(spans, [&](const QueryBlock& block) {
    Operands own;
    Rows rows;
    copy_rows(slice(out->value.view, block.queries),
              attend_block(unrecorded, all, block, setting, own, rows)->value.view);
  });

  auto backward = [=, &tape, self = shared_from_this(), kept = std::move(spans)](Buffer& d_out) {
    std::array<Buffer, operands> sums;
    for (size_t index = 0; index < operands; ++index) {
      if (all[index] && all[index]->tracked)
        sums[index] = tape.zeros(all[index]->rows(), all[index]->columns());
    }
    Tape again(true);
    for_each_query_block(kept, [&](QueryBlock block) {
      Operands own;
      Rows rows;
      block.span.weights = {};
      self->attend_block(again, all, block, setting, own, rows)->gradient = {
          d_out.memory, slice(d_out.view, block.queries)};
      again.backward();
      for (size_t index = 0; index < operands; ++index) {
        if (sums[index]) add_rows(slice(sums[index].view, rows[index]), own[index]->gradient.view);
      }
    });
    for (size_t index = 0; index < operands; ++index) {
      if (sums[index]) tape.add_gradient(*all[index], std::move(sums[index]));
    }
  };
  tape.record(out,
              {all[content_q], all[position_q], all[segment_q], all[keys], all[values], all[by_distance],
               all[by_segment]},
              {setting.sinks, setting.bucket_bias, setting.relative_gain}, std::move(backward));
  return out;
}

Value RelativeScores::attend(Tape& tape, const RelativeWeights& weights, const Value& q, const Value& k,
                             const Value& v, const AttentionSetting& setting,
                             std::vector<AttentionSpan> spans) {
  const auto looked_up = [&](const Dense& table, std::vector<int64_t> rows) {
    Value found = tape.zero_variable(std::ssize(rows), q->columns());
    add_embeddings(tape, found, table, std::move(rows));
    return found;
  };
  const auto shifted = [&](const Dense& bias) {
    return add(tape, looked_up(bias, std::vector<int64_t>(q->rows())), q);
  };
  Operands all;
  all[keys] = k;
  all[values] = v;
  all[by_distance] = project(tape, sinusoids_, weights.position);
  all[position_q] = shifted(*weights.position_bias);
  if (has_segments_) {
    all[by_segment] = looked_up(*weights.segments, {0, 1});
    all[segment_q] = shifted(*weights.segment_bias);
  }
  all[content_q] = shifted(*weights.content_bias);
  if (!std::ranges::all_of(spans, is_one_block))
    return attend_by_blocks(tape, all, setting, std::move(spans));

  if (whole_.distances->empty()) {
    RowRange queries;
    RowRange own_keys;
    for (const AttentionSpan& span : spans) {
      queries = {queries.end, queries.end + span.plan->queries()};
      own_keys = {own_keys.end, own_keys.end + span.key_rows};
      add_pairs(whole_, queries, own_keys, 0);
    }
  }
  return attend_densely(tape, all, whole_, setting, std::move(spans));
}

}  // namespace grille

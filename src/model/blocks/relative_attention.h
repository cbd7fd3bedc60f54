#pragma once

#include <array>
#include <memory>
#include <vector>

#include "grille/ops/pair_scores.h"
#include "model/blocks/loader.h"
#include "model/blocks/query_blocks.h"
#include "model/forward/stream.h"

namespace grille {

/// One layer's u, v, w, R and S, in that order.
struct RelativeWeights {
  explicit RelativeWeights(const Loader& loader);

  DensePtr content_bias;
  DensePtr position_bias;
  DensePtr segment_bias;
  DensePtr position;
  DensePtr segments;
};

/// Transformer-XL's attention scores with relative segments (Yang et al., 2019), with u, v and w learned for
/// each head:
///
///     (q_i + u) . k_j  +  (q_i + v) . R sinusoid(p_i - p_j)  +  (q_i + w) . S[segment_i != segment_j]
///
/// The last two depend on the query, so they reach the kernel as a dense bias. That of a long sequence is
/// made for a block of queries at a time, and again in the backward pass, so memory is linear in the length.
class RelativeScores : public std::enable_shared_from_this<RelativeScores> {
 public:
  RelativeScores(const Stream& stream, int64_t farthest_distance);

  /// `grille::attend`, with these scores.
  Value attend(Tape& tape, const RelativeWeights& weights, const Value& q, const Value& k, const Value& v,
               const AttentionSetting& setting, std::vector<AttentionSpan> spans);

 private:
  enum Operand : uint8_t {
    content_q,
    position_q,
    segment_q,
    keys,
    values,
    by_distance,
    by_segment,
    operands
  };
  using Operands = std::array<Value, operands>;  // the two for segments are null if none were given
  using Rows = std::array<RowRange, operands>;

  /// For each pair of each sequence, its row in `by_distance` and in `by_segment`.
  struct Pairs {
    std::shared_ptr<std::vector<PairRows>> distances = std::make_shared<std::vector<PairRows>>();
    std::shared_ptr<std::vector<PairRows>> segments = std::make_shared<std::vector<PairRows>>();
  };

  /// The rows of `by_distance` that these pairs can need.
  RowRange distance_rows(RowRange queries, RowRange own_keys) const;
  void add_pairs(Pairs& pairs, RowRange queries, RowRange own_keys, int64_t first_distance_row) const;
  Value attend_densely(Tape& tape, const Operands& given, const Pairs& pairs, const AttentionSetting& setting,
                       std::vector<AttentionSpan> spans) const;
  /// On a block's `rows` of the operands, which it leaves in `own`.
  Value attend_block(Tape& tape, const Operands& all, const QueryBlock& block,
                     const AttentionSetting& setting, Operands& own, Rows& rows) const;
  Value attend_by_blocks(Tape& tape, const Operands& all, const AttentionSetting& setting,
                         std::vector<AttentionSpan> spans) const;

  float scale_;
  int64_t farthest_;
  int64_t lowest_ = 0;  // the distance of row 0
  bool has_segments_;
  // For each row of the queries, and of the keys.
  std::vector<int64_t> query_positions_;
  std::vector<int64_t> query_segments_;
  std::vector<int64_t> key_positions_;
  std::vector<int64_t> key_segments_;
  Value sinusoids_;  // of each distance
  Pairs whole_;      // of a batch of short sequences, which all layers share
};

}  // namespace grille

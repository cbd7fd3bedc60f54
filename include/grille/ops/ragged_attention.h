#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "grille/kernels/precision.h"
#include "grille/mask/plan.h"
#include "grille/ops/score_terms.h"
#include "grille/ops/tape.h"

namespace grille {

/// What a layer's attention has besides its masks.
struct AttentionSetting {
  int64_t heads = 1;
  int64_t kv_heads = 1;
  std::optional<float> scale;
  std::vector<float> alibi;
  std::optional<StableMask> stablemask;
  Weight sinks;  // [heads]
  /// [buckets, heads], with the bucket of each distance from -R to R.
  Weight bucket_bias;
  std::vector<int64_t> buckets;
  Weight relative_gain;  // [heads, 2R + 1]
  std::optional<float> softcap = {};
  Precision precision = Precision::f32;

  bool reads_positions() const { return !alibi.empty() || stablemask || bucket_bias || relative_gain; }
};

/// One sequence. Its rows of q, and of k and v, follow those of the sequence before.
struct AttentionSpan {
  std::shared_ptr<const Plan> plan;
  int64_t key_rows = 0;
  std::vector<int64_t> positions;  // of the plan's keys, if the setting reads them
  double dropout = 0;
  uint64_t seed = 0;
  /// A cache's, which then stand in for the rows of k and v. There is no backward pass through those.
  ConstHeads keys;
  ConstHeads values;
  std::span<float> weights;  // gets what multiplies each value, [heads, queries, keys], unless it is empty
  /// As in `AttentionProblem`.
  ConstHeads shared_keys = {};
  ConstHeads shared_values = {};
  DType key_type = DType::f32;
};

/// Attention within each sequence of a ragged batch. A row holds its heads side by side. `bias` is one row,
/// with [heads, queries, keys] for each sequence in turn.
Value attend(Tape& tape, const Value& q, const Value& k, const Value& v, const AttentionSetting& setting,
             std::vector<AttentionSpan> spans, const Value& bias = {});

}  // namespace grille

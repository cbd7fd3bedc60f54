#pragma once

#include <cstdint>
#include <span>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/mask/plan.h"

namespace grille::kernels {

// With heads of 64 and 32 queries, a chunk's scores (12 KB), Q and the output (8 KB each) stay in L1.
constexpr int chunk_keys = 96;
static_assert(chunk_keys >= Pattern::chunk_depths);

// Gemma 4's global heads. A stripe's buffers have this many rows, 320 KB of stack in the backward pass, but
// a head touches only as many as it has.
constexpr int most_head_dim = 512;

/// [queries, keys], where a stride of 0 repeats.
template <class T>
struct PairsOf {
  T* data = nullptr;
  int64_t query_stride = 0;
  int64_t key_stride = 0;
};

/// The score terms of one head of one sequence. Zero, null and empty mean absent.
struct HeadTerms {
  float softcap = 0;
  float alibi = 0;
  std::span<const float> relative_bias;      // [2R + 1]
  std::span<const float> relative_gain;      // likewise
  const int32_t* query_positions = nullptr;  // needed by the three above
  const int32_t* key_positions = nullptr;
  PairsOf<const float> bias;
  uint32_t drop_below = 0;  // a pair is dropped when its `dropout_draw` is below this
  float keep_scale = 1;
  uint64_t dropout_stream = 0;

  bool changes_scores() const {
    return softcap != 0 || alibi != 0 || !relative_bias.empty() || bias.data != nullptr;
  }
};

/// What the softmax of one row came to: a weight is 2^(score * log2(e) - largest) / total.
struct RowTotal {
  float largest = 0;
  float total = 0;
};

/// One head of one sequence.
struct HeadJob {
  const Pattern* pattern = nullptr;
  ConstMatrix q;  // [queries, key_dim]
  ConstMatrix k;  // [keys, key_dim]
  ConstMatrix v;  // [keys, value_dim]
  Matrix out;     // [queries, value_dim]
  float scale = 1;
  HeadTerms terms;
  const double* log_z = nullptr;  // [queries]: the log of what the denominator starts from
  RowTotal* totals = nullptr;     // [queries], if wanted
  float* weights = nullptr;       // [queries, keys], zeroed, if wanted
  // For `decode` alone: keys and values that come before k's and v's, and that other jobs may have too.
  ConstMatrix shared_k;
  ConstMatrix shared_v;
  DType key_type = DType::f32;  // of those four, as in `AttentionProblem`
  bool in_bf16 = false;         // the products' inputs are rounded to it
};

/// Fused softmax(scale * q k^T) v over the visible pairs, on all threads.
void attend(std::span<const HeadJob> jobs);

/// Whether `decode` takes the job: it has few queries, and only the terms and outputs that generation needs.
bool can_decode(const HeadJob& job);
/// `attend` for such jobs. Neighbours with the same k and v read them once, as do all with the same shared
/// ones.
void decode(std::span<const HeadJob> jobs);

/// The gradients of one head, which are added to. Those of the terms are null unless wanted.
struct HeadGradient {
  HeadJob forward;  // with its totals
  ConstMatrix d_out;
  const float* delta = nullptr;  // [queries]: out . d_out - d_lse
  Matrix d_q;
  PairsOf<float> d_bias;  // its key stride is not 0
  double* d_relative_bias = nullptr;
  double* d_relative_gain = nullptr;
};

/// Heads that share K, V and the order of their keys, and so the gradients that this writes.
struct GroupGradient {
  std::span<const HeadGradient> heads;
  Matrix d_k;
  Matrix d_v;
};

/// The groups have one shape, and no two of them share a gradient. The bits of the result do not depend on
/// the number of threads, all of which are used even for one group.
void attend_backward(std::span<const GroupGradient> groups);

}  // namespace grille::kernels

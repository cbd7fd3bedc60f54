#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/kernels/precision.h"
#include "grille/mask/mask.h"
#include "grille/mask/plan.h"
#include "grille/ops/score_terms.h"

namespace grille {

struct AttentionOptions {
  std::optional<float> scale;       // 1 / sqrt(dim) by default
  std::optional<int64_t> q_offset;  // the position of query row 0
  std::vector<int64_t> q_index;     // [batch, queries]: the position of each query row
  ScoreTerms terms;
};

/// softmax(scale * q k^T) v over the pairs that `mask` shows. The tensors are f32 [batch, heads, length,
/// dim], with dim at most 512; k and v may have fewer heads, and v another dim. A row that sees nothing is
/// zero.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Mask& mask,
                 const AttentionOptions& options = {});

/// The same on borrowed memory, under a plan made earlier. No output may overlap anything else.
struct AttentionProblem {
  const Plan* plan = nullptr;
  ConstHeads q;
  ConstHeads k;
  ConstHeads v;
  Heads out;
  std::optional<float> scale;
  const ScoreTerms* terms = nullptr;

  // More outputs, each empty unless wanted.
  std::span<float> saved;    // [batch, heads, queries, 2]: what the backward pass needs
  std::span<float> lse;      // [batch, heads, queries]: the log of the denominator. It needs `saved`.
  std::span<float> weights;  // [batch, heads, queries, keys]: what multiplies each value

  /// Keys and values that come before k's and v's, as a prompt's do for each of its samples. Problems that
  /// have the same ones read them once. They need a single query, and no softcap, bias, dropout or more
  /// outputs.
  ConstHeads shared_k = {};
  ConstHeads shared_v = {};
  /// bf16 if those four point to such numbers. Their strides still count floats, and the same limits hold.
  DType key_type = DType::f32;

  /// In bf16 the inputs of each product are rounded to it, unless there are too few queries to repay that.
  Precision precision = Precision::f32;
};

/// Solves problems of any sizes, such as the sequences of a ragged batch, with all threads shared among them.
void attention(std::span<const AttentionProblem> problems);

struct AttentionGradients {
  ConstHeads out;              // given
  std::span<const float> lse;  // given, or empty
  Heads q;
  Heads k;
  Heads v;
  // Contiguous, in the shapes of their terms, and empty unless wanted.
  std::span<float> bias;
  std::span<float> relative_bias;
  std::span<float> relative_gain;
  std::span<float> sinks;
};

/// Writes the gradients of a problem that was solved with `saved`. It takes memory linear in the length, and
/// gives the same bits on any number of threads.
void attention_backward(const AttentionProblem& solved, const AttentionGradients& gradients);

}  // namespace grille

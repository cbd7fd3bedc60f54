#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/mask/mask.h"
#include "grille/mask/plan.h"

namespace grille {

struct AttentionOptions {
  std::optional<float> scale;       // 1 / sqrt(dim) by default
  std::optional<int64_t> q_offset;  // the position of query row 0
  std::vector<int64_t> q_index;     // [batch, queries]: the position of each query row
};

/// softmax(scale * q k^T) v over the pairs that `mask` shows. The tensors are f32 [batch, heads, length,
/// dim], with dim at most 256; k and v may have fewer heads, and v another dim. A row that sees nothing is
/// zero.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Mask& mask,
                 const AttentionOptions& options = {});

/// The same on borrowed memory, under a plan made earlier. `out` must not overlap the inputs.
struct AttentionProblem {
  const Plan* plan = nullptr;
  ConstHeads q;
  ConstHeads k;
  ConstHeads v;
  Heads out;
  std::optional<float> scale;
};

/// Solves problems of any sizes, such as the sequences of a ragged batch, with all threads shared among them.
void attention(std::span<const AttentionProblem> problems);

}  // namespace grille

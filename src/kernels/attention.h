#pragma once

#include <span>

#include "grille/core/view.h"
#include "grille/mask/plan.h"

namespace grille::kernels {

constexpr int most_head_dim = 256;

/// One head of one sequence.
struct HeadJob {
  const Pattern* pattern = nullptr;
  ConstMatrix q;  // [queries, key_dim]
  ConstMatrix k;  // [keys, key_dim]
  ConstMatrix v;  // [keys, value_dim]
  Matrix out;     // [queries, value_dim]
  float scale = 1;
};

/// Fused softmax(scale * q k^T) v over the visible pairs, on all threads.
void attend(std::span<const HeadJob> jobs);

}  // namespace grille::kernels

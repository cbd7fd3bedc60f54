#pragma once

#include <vector>

#include "grille/io/checkpoint.h"
#include "grille/ops/tape.h"
#include "offered/train/recipe_keys.h"

namespace grille::train {

int64_t warmup_steps(const FullRecipe& recipe, int64_t steps);

/// The learning rate of a step, counted from 0.
double learning_rate(const FullRecipe& recipe, int64_t step, int64_t steps);

/// AdamW as in PyTorch, with clipping by the norm of all gradients.
class AdamW {
 public:
  /// Gives the weights their gradients, which lie in their order in one block of memory.
  AdamW(std::vector<Weight> weights, const FullRecipe& recipe);

  const std::vector<Weight>& weights() const { return weights_; }
  double gradient_norm() const;
  /// Also zeroes the gradients. `step` counts from 0.
  void update(int64_t step, double rate, double gradient_norm);

  /// The weights and their moments, sharing their memory.
  io::TensorMap state() const;

 private:
  struct Block {
    Parameter* weight;
    int64_t first;  // in the weight
    int64_t count;
    int64_t offset;  // in the gradients and the moments
  };

  std::vector<Weight> weights_;
  const TrainRecipe& recipe_;
  std::vector<Block> blocks_;
  Tensor gradients_;
  Tensor means_;
  Tensor squares_;
};

}  // namespace grille::train

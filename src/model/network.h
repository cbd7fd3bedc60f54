#pragma once

#include <optional>
#include <span>
#include <vector>

#include "grille/model/model.h"
#include "grille/ops/linear.h"
#include "grille/ops/rowwise.h"

namespace grille {

struct Layer {
  Norm attention_norm;
  Linear query;
  Linear key_value;
  std::optional<Norm> query_norm;  // over each head
  std::optional<Norm> key_norm;
  std::optional<float> scale;
  Linear attention_out;
  Norm ffn_norm;
  Linear up;  // when gated, the gate's outputs and then the others
  Linear down;
};

/// The one transformer that every family is mapped onto.
struct Network {
  ModelConfig config;
  Linear token_embedding;
  Linear position_embedding;            // when config.learned_positions
  std::vector<float> rope_frequencies;  // empty without RoPE
  Activation activation = Activation::silu;
  bool gated = false;
  std::vector<Layer> layers;
  Norm final_norm;
  Linear head;
};

/// `Model::hidden`.
Tensor forward(const Network& network, std::span<const Sequence> batch);

inline Matrix matrix_of(Tensor& tensor) {
  return {tensor.floats().data(), tensor.extent(0), tensor.extent(1), tensor.extent(1)};
}

}  // namespace grille

#include "grille/model/model.h"

#include "core/fail.h"
#include "model/network.h"

namespace grille {

const ModelConfig& Model::config() const {
  return network_->config;
}

Tensor Model::hidden(std::span<const Sequence> batch) const {
  return forward(*network_, batch);
}

Tensor Model::head(const Tensor& states) const {
  if (states.rank() != 2 || states.extent(1) != config().width) {
    fail("model: the states are {} but must be [rows, {}].", to_string(states.shape()), config().width);
  }
  Tensor in = states;
  Tensor logits = Tensor::empty({states.extent(0), config().vocab_size});
  network_->head.apply(matrix_of(in), matrix_of(logits));
  return logits;
}

Tensor Model::logits(std::span<const Token> tokens, const std::optional<Mask>& mask) const {
  Sequence sequence{.tokens = {tokens.begin(), tokens.end()}};
  if (mask) sequence.masks.push_back(*mask);
  return head(hidden({&sequence, 1}));
}

}  // namespace grille

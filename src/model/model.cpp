#include "grille/model/model.h"

#include "grille/core/limits.h"
#include "model/adapters/adapter.h"
#include "model/network.h"
#include "offered/core/fail.h"
#include "offered/model/blueprint.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

std::shared_ptr<const Network> frozen_network(Blueprint blueprint) {
  double bytes = 0;
  for (const auto& [name, tensor] : blueprint.weights.tensors)
    bytes += static_cast<double>(tensor.bytes().size());
  check_fits(bytes, blueprint.source);
  WeightReader weights(std::move(blueprint.weights), blueprint.source);
  Architecture architecture = architecture_of(blueprint);
  if (blueprint.is_llama2c) architecture.config.family = "llama2.c";
  return std::make_shared<Network>(std::move(architecture), weights);
}

}  // namespace

Model Model::load(const std::string& source, const Observer& observer) {
  return Model(frozen_network(read_blueprint(source, observer)));
}

Model Model::load_adapter(const std::string& adapter, const std::string& base, const Observer& observer) {
  return Model(frozen_network(read_adapter_blueprint(io::ModelFiles(adapter, observer), base, observer)));
}

const ModelConfig& Model::config() const {
  return network_->spec.config;
}

Tensor Model::hidden(std::span<const Sequence> batch) const {
  Tape tape;
  const Value states = forward(tape, *network_, batch);
  Tensor result = Tensor::empty({states->rows(), states->columns()});
  copy_rows(matrix_of(result), states->value.view);
  return result;
}

Tensor Model::head(const Tensor& states) const {
  if (states.rank() != 2 || states.extent(1) != config().width) {
    fail("model: the states are {} but must be [rows, {}].", to_string(states.shape()), config().width);
  }
  Tensor in = states;
  Tensor logits = Tensor::empty({states.extent(0), network_->head.output->outputs()});
  head(matrix_of(in), matrix_of(logits));
  return logits;
}

void Model::head(ConstMatrix states, Matrix logits) const {
  network_->head.logits(states, logits);
}

Tensor Model::logits(std::span<const Token> tokens, const std::optional<Mask>& mask) const {
  Sequence sequence{.tokens = {tokens.begin(), tokens.end()}};
  if (mask) sequence.masks.push_back(*mask);
  return head(hidden({&sequence, 1}));
}

void check_predicts_tokens(const ModelConfig& config, std::string_view job) {
  if (!config.labels.empty())
    fail("{}: this model gives labels, not tokens. Use it with {}.", job,
         config.pooling == Pooling::none ? "tag" : "classify");
  if (config.predicts != Predicts::next_token)
    fail(
        "{}: this model fills blanks, and does not predict the next token. Use it with fill, evaluate it on "
        "the task cloze, or fine-tune it with objective = \"classify\".",
        job);
}

}  // namespace grille

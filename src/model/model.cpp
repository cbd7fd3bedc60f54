#include "grille/model/model.h"

#include "grille/core/limits.h"
#include "model/adapters/adapter.h"
#include "model/network.h"
#include "offered/core/fail.h"
#include "offered/model/blueprint.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

std::shared_ptr<const Network> frozen_network(Blueprint blueprint, Precision precision = Precision::f32) {
  double bytes = 0;
  for (const auto& [name, tensor] : blueprint.weights.tensors)
    bytes += static_cast<double>(tensor.bytes().size());
  check_fits(bytes, blueprint.source);
  WeightReader weights(std::move(blueprint.weights), blueprint.source);
  Architecture architecture = architecture_of(blueprint);
  architecture.config.precision = precision;
  if (blueprint.is_llama2c) architecture.config.family = "llama2.c";
  return std::make_shared<Network>(std::move(architecture), weights);
}

Tensor tensor_of(const Value& states) {
  Tensor result = Tensor::empty({states->rows(), states->columns()});
  copy_rows(matrix_of(result), states->value.view);
  return result;
}

void check_has_head(const ModelConfig& config, std::string_view job) {
  if (!config.has_head) fail("{}: this model has no head. {}", job, say_its_jobs(config));
}

}  // namespace

Model Model::load(const std::string& source, const Observer& observer) {
  return load_with(source, {}, observer);
}

Model Model::load_adapter(const std::string& adapter, const std::string& base, const Observer& observer) {
  return Model(frozen_network(read_adapter_blueprint(io::ModelFiles(adapter, observer), base, observer)));
}

Model Model::load_with(const std::string& source, const LoadOptions& options, const Observer& observer) {
  warn_if_slow(options.precision, observer);
  return Model(frozen_network(
      options.base.empty() ? read_blueprint(source, observer)
                           : read_adapter_blueprint(io::ModelFiles(source, observer), options.base, observer),
      options.precision));
}

const ModelConfig& Model::config() const {
  return network_->spec.config;
}

int64_t Model::visible_pairs() const {
  return network_->visible_pairs;
}

Tensor Model::hidden(std::span<const Sequence> batch) const {
  Tape tape;
  return tensor_of(network_->head.transform(tape, forward(tape, *network_, batch)));
}

Tensor Model::last_states(std::span<const Sequence> batch) const {
  Tape tape;
  return tensor_of(forward(tape, *network_, batch));
}

Tensor Model::head(const Tensor& states) const {
  if (states.rank() != 2 || states.extent(1) != config().width) {
    fail("model: the states are {} but must be [rows, {}].", to_string(states.shape()), config().width);
  }
  check_has_head(config(), "model");
  Tensor in = states;
  Tensor logits = Tensor::empty({states.extent(0), network_->head.output->outputs()});
  head(matrix_of(in), matrix_of(logits));
  return logits;
}

void Model::head(ConstMatrix states, Matrix logits) const {
  check_has_head(config(), "model");
  network_->head.logits(states, logits);
}

Tensor Model::logits(std::span<const Token> tokens, const std::optional<Mask>& mask) const {
  Sequence sequence{.tokens = {tokens.begin(), tokens.end()}};
  if (mask) sequence.masks.push_back(*mask);
  return head(hidden({&sequence, 1}));
}

std::string say_its_jobs(const ModelConfig& config) {
  if (!config.labels.empty())
    return config.pooling == Pooling::none ? "Use it with tag."
           : config.labels.size() == 1     ? "Use it with rerank or classify."
                                           : "Use it with classify.";
  if (!config.has_head) return "Use it with embed, or fine-tune it with objective = \"classify\" or \"tag\".";
  if (config.predicts == Predicts::next_token)
    return "Use it with generate, eval or embed, or with classify and the labels to score.";
  return "Use it with fill, evaluate it on the task cloze, or fine-tune it with objective = \"classify\". "
         "embed takes it too.";
}

void check_predicts_tokens(const ModelConfig& config, std::string_view job) {
  check_has_head(config, job);
  if (!config.labels.empty()) fail("{}: this model gives labels, not tokens. {}", job, say_its_jobs(config));
  if (config.predicts != Predicts::next_token)
    fail("{}: this model fills blanks, and does not predict the next token. {}", job, say_its_jobs(config));
}

}  // namespace grille

#include "grille/model/model.h"

#include "core/fail.h"
#include "grille/core/limits.h"
#include "model/adapter.h"
#include "model/blueprint.h"
#include "model/network.h"
#include "ops/row_blocks.h"

namespace grille {
namespace {

std::shared_ptr<const Network> frozen_network(Blueprint blueprint) {
  double bytes = 0;
  for (const auto& [name, tensor] : blueprint.weights.tensors)
    bytes += static_cast<double>(tensor.bytes().size());
  check_fits(bytes, blueprint.source);
  WeightReader weights(std::move(blueprint.weights), blueprint.source);
  Network network = assemble(architecture_of(blueprint), weights);
  if (blueprint.is_llama2c) network.config.family = "llama2.c";
  return std::make_shared<Network>(std::move(network));
}

}  // namespace

Model Model::load(const std::string& source, const Observer& observer) {
  return Model(frozen_network(read_blueprint(source, observer)));
}

Model Model::load_adapter(const std::string& adapter, const std::string& base, const Observer& observer) {
  return Model(frozen_network(read_adapter_blueprint(io::ModelFiles(adapter, observer), base, observer)));
}

const ModelConfig& Model::config() const {
  return network_->config;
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
  Tensor logits = Tensor::empty({states.extent(0), network_->head.outputs()});
  head(matrix_of(in), matrix_of(logits));
  return logits;
}

void Model::head(ConstMatrix states, Matrix logits) const {
  network_->head.packed.apply(states, logits);
}

Tensor Model::logits(std::span<const Token> tokens, const std::optional<Mask>& mask) const {
  Sequence sequence{.tokens = {tokens.begin(), tokens.end()}};
  if (mask) sequence.masks.push_back(*mask);
  return head(hidden({&sequence, 1}));
}

void pool(Sequence& sequence, Pooling pooling) {
  if (sequence.tokens.empty()) fail("model: a sequence has no tokens to pool.");
  if (pooling == Pooling::first) sequence.outputs = {{0}};
  if (pooling == Pooling::last) sequence.outputs = {{std::ssize(sequence.tokens) - 1}};
  sequence.averages = pooling == Pooling::mean;
}

// Of nothing but pads, transformers reads the first.
void pool(Sequence& sequence, const ModelConfig& config) {
  pool(sequence, config.pooling);
  if (config.pooling != Pooling::last) return;
  int64_t& read = sequence.outputs->front();
  while (read > 0 && sequence.tokens[read] == config.skipped_pad) --read;
}

void check_predicts_tokens(const ModelConfig& config, std::string_view job) {
  if (!config.labels.empty())
    fail("{}: this model gives labels, not tokens. Use it with {}.", job,
         config.pooling == Pooling::none ? "tag" : "classify");
  if (config.predicts != Predicts::next_token)
    fail(
        "{}: this model fills blanks, and does not predict the next token. Use it with fill or eval --task "
        "cloze, or fine-tune it with objective = \"classify\".",
        job);
}

}  // namespace grille

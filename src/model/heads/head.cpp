#include "model/heads/head.h"

#include "offered/ops/row_blocks.h"

namespace grille {

Value Head::transform(Tape& tape, const Value& states) const {
  return dense ? normalize(tape, activate(tape, activation, project(tape, states, dense)), norm) : states;
}

void Head::logits(ConstMatrix transformed, Matrix out) const {
  Tape tape;
  output->forward(tape, transformed, {}, out);
  if (softcap != 0) for_rows(out, [&](int64_t row) { kernels::soft_cap(row_of(out, row), softcap); });
}

Head load_token_head(const Loader& loader, const DensePtr& embedding) {
  const HeadSpec& spec = loader.model.head;
  const HeadNames& names = loader.names.head;
  const ModelConfig& config = loader.config;
  Head head{.softcap = spec.softcap};
  if (spec.activation) {
    head.dense = loader.weights.dense({loader.named(names.transform), config.width, config.width, true});
    head.activation = *spec.activation;
    head.norm = loader.norm(loader.model.norm, names.norm, config.width);
  }
  head.output = spec.tied ? embedding : loader.table(names.output, config.vocab_size);
  if (!names.bias.empty())
    head.output =
        head.output->with_bias(loader.weights.small(loader.named(names.bias), {config.vocab_size}, {}));
  return head;
}

Head load_label_head(const Loader& loader) {
  const HeadNames& names = loader.names.head;
  for (const std::string_view part : {names.output, names.transform, names.norm}) {
    for (const char* end : {".weight", ".bias"}) loader.weights.drop(std::string(part) + end);
  }
  loader.weights.drop(std::string(names.bias));
  return {.output = loader.table("score", std::ssize(loader.config.labels), true)};
}

}  // namespace grille

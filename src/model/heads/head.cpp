#include "model/heads/head.h"

#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// No pretrained model need have an extra one.
Head load_transform(const Loader& loader, const HeadNames& names, Activation activation, bool is_extra) {
  if (names.transform.empty()) return {};
  const int64_t width = loader.config.width;
  return {.dense = loader.weights.dense({.name = loader.named(names.transform),
                                         .outputs = width,
                                         .inputs = width,
                                         .biased = loader.model.head.transform_bias,
                                         .start = {0, 1, is_extra}}),
          .activation = activation,
          .norm = names.norm.empty() ? Norm() : loader.norm(loader.model.norm, names.norm, width, is_extra)};
}

// A huge gain makes a huge input to the head, which multiplies the rounding of its weights. GPT-2's largest
// is 8.5 times their root mean square.
bool has_outliers(const Norm& norm) {
  if (!norm.gain) return true;  // nothing bounds the input
  double squares = 0;
  double largest = 0;
  for (const double gain : norm.gain->value.floats()) {
    squares += gain * gain;
    largest = std::max(largest, gain * gain);
  }
  return largest > 16 * squares / static_cast<double>(norm.gain->value.size());
}

void drop_head(const Loader& loader, const HeadNames& names) {
  for (const std::string_view part : {names.output, names.transform, names.norm}) {
    for (const char* end : {".weight", ".bias"}) loader.weights.drop(std::string(part) + end);
  }
  loader.weights.drop(std::string(names.bias));
}

}  // namespace

Value Head::transform(Tape& tape, const Value& states) const {
  return dense ? normalize(tape, activate(tape, activation, project(tape, states, dense)), norm) : states;
}

void Head::logits(ConstMatrix transformed, Matrix out) const {
  Tape tape;
  output->forward(tape, transformed, {}, out);
  if (softcap != 0) for_rows(out, [&](int64_t row) { kernels::soft_cap(row_of(out, row), softcap); });
}

Head load_token_head(const Loader& loader, const DensePtr& embedding, const Norm& final_norm) {
  const HeadSpec& spec = loader.model.head;
  const HeadNames& names = loader.names.head;
  const ModelConfig& config = loader.config;
  Head head = spec.activation ? load_transform(loader, names, *spec.activation, false) : Head();
  head.softcap = spec.softcap;
  const Precision precision =
      has_outliers(head.norm.gain ? head.norm : final_norm) ? Precision::f32 : config.precision;
  head.output =
      spec.tied && precision == Precision::f32
          ? embedding
          : loader.weights.dense(
                {.name = spec.tied ? std::string(loader.names.root).append(loader.names.token_embedding)
                                   : loader.named(names.output),
                 .outputs = config.vocab_size,
                 .inputs = config.width,
                 .precision = precision});
  if (!names.bias.empty() && spec.output_bias)
    head.output =
        head.output->with_bias(loader.weights.small(loader.named(names.bias), {config.vocab_size}, {}));
  return head;
}

Head load_label_head(const Loader& loader) {
  const ModelConfig& config = loader.config;
  const HeadNames& names = loader.names.label_head(config.pooling);
  Head head;
  if (config.has_family_head) {
    head = load_transform(loader, names, loader.model.classifier->activation, true);
    head.output = loader.weights.dense({.name = std::string(names.output),
                                        .outputs = std::ssize(config.labels),
                                        .inputs = config.width,
                                        .biased = true,
                                        .start = {0, 1, true}});
  } else {
    head.output = loader.table("score", std::ssize(config.labels), true);
  }
  drop_head(loader, loader.names.head);
  // A classifier that is trained on as a tagger has no use for its transform.
  if (loader.weights.is_for_training()) drop_head(loader, loader.names.classifier);
  return head;
}

}  // namespace grille

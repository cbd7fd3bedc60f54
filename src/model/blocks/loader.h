#pragma once

#include "model/families/tensor_names.h"
#include "model/loading/weight_reader.h"

namespace grille {

/// Gives a block its weights, by their names under `prefix`. A stored run depends on the order in which
/// blocks take them.
struct Loader {
  const Architecture& model;
  WeightReader& weights;
  std::string prefix;
  const ModelConfig& config = model.config;
  const TensorNames& names = *model.names;

  std::string named(std::string_view name) const { return prefix + std::string(name); }

  /// Empty if the spec has no kind.
  Norm norm(const NormSpec& spec, std::string_view name, int64_t width, bool is_extra = false) const {
    if (!spec.kind) return {};
    Norm made{*spec.kind, static_cast<float>(spec.epsilon),
              weights.small(named(name) + ".weight", {width}, {.mean = 1, .is_extra = is_extra})};
    if (made.kind == NormKind::layer && spec.has_bias)
      made.bias = weights.small(named(name) + ".bias", {width}, {.is_extra = is_extra});
    return made;
  }

  /// [rows, width]. No pretrained model need have an extra one.
  DensePtr table(std::string_view name, int64_t rows, bool is_extra = false) const {
    return weights.dense(
        {.name = named(name), .outputs = rows, .inputs = config.width, .start = {0, 1, is_extra}});
  }

  /// A layer's projection, which LoRA may adapt.
  WeightReader::Module module(std::string_view name, int64_t outputs, int64_t inputs, bool biased) const {
    return {named(name), outputs, inputs, biased, names.transposed, {.deviation = 1}, true, config.precision};
  }
};

}  // namespace grille

#include "model/blocks/residual.h"

#include <cmath>

namespace grille {

Residual::Residual(const Loader& loader, const ResidualSpec& own, std::string_view norm_name)
    : spec(own), norm(loader.norm(own.norm, norm_name, loader.config.width)) {}

// What adds to the residual starts smaller, as in GPT-2, so that the sum does not grow with the depth.
void Residual::load_end(const Loader& loader, WeightReader::Module module, std::string_view norm_name) {
  if (spec.adds) module.start.deviation = 1 / std::sqrt(2 * static_cast<double>(loader.config.layers));
  end = loader.weights.dense(module);
  if (spec.place == NormPlace::around) end_norm = loader.norm(spec.norm, norm_name, loader.config.width);
}

Value Residual::leave(Stream& stream, const Value& x, const Value& branch) const {
  Tape& tape = stream.pass->tape;
  const bool drops = stream.pass->dropout.rate > 0;
  Value sum;
  if (end && spec.adds && !drops && !end_norm.gain) {
    sum = project(tape, branch, end, x);
  } else {
    sum = normalize(tape, end ? project(tape, branch, end) : branch, end_norm);
    // Attention's backward pass reads its output, so dropout works on a copy.
    if (!end && drops) sum = add(tape, tape.zero_variable(branch->rows(), branch->columns()), branch);
    stream.drop_out(sum);
    if (spec.adds) sum = add(tape, x, sum);
  }
  return spec.place == NormPlace::after ? normalize(tape, sum, norm) : sum;
}

}  // namespace grille

#pragma once

#include "model/blocks/loader.h"
#include "model/forward/stream.h"

namespace grille {

/// What lies around a branch: its norms, its last projection, dropout, and the sum.
struct Residual {
  /// Takes the norm that comes first in a checkpoint.
  Residual(const Loader& loader, const ResidualSpec& own, std::string_view norm_name);
  /// Takes the projection that ends the branch, and a norm that follows it.
  void load_end(const Loader& loader, WeightReader::Module module, std::string_view norm_name);

  /// What the branch reads.
  Value enter(Tape& tape, const Value& x) const {
    return spec.place == NormPlace::after ? x : normalize(tape, x, norm);
  }
  /// The new states, from the old ones and the branch's result before its last projection.
  Value leave(Stream& stream, const Value& x, const Value& branch) const;

  ResidualSpec spec;
  Norm norm;
  DensePtr end;  // may be null
  Norm end_norm;
};

}  // namespace grille

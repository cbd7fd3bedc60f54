#pragma once

#include "model/blocks/loader.h"
#include "model/forward/stream.h"

namespace grille {

/// Final states to logits: an optional transform, and a projection.
struct Head {
  /// It is part of `Model::hidden`.
  Value transform(Tape& tape, const Value& states) const;
  void logits(ConstMatrix transformed, Matrix out) const;

  DensePtr dense;  // of the transform, or null
  Activation activation = Activation::gelu;
  Norm norm;
  DensePtr output;
  float softcap = 0;  // 0 for none
};

/// Over the vocabulary. If the spec is tied, it shares `embedding`.
Head load_token_head(const Loader& loader, const DensePtr& embedding, const Norm& final_norm);
/// Over the config's labels. It drops what a checkpoint has of a head over the vocabulary.
Head load_label_head(const Loader& loader);

/// One mean in place of the states of each sequence that asks for it.
Value average_outputs(const Pass& pass, const Value& states);

}  // namespace grille

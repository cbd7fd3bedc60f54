#pragma once

#include "model/blocks/loader.h"
#include "model/forward/stream.h"

namespace grille {

/// Makes the states before the first layer. A table that the model lacks is null.
struct Embedding {
  explicit Embedding(const Loader& loader);

  Stream of_tokens(Pass& pass) const { return embed(Stream(pass, false), *tokens); }
  /// A query stream starts from one learned vector and the position, never from the token.
  Stream of_queries(Pass& pass) const { return embed(Stream(pass, true), *query); }
  Stream embed(Stream stream, const Dense& table) const;

  EmbeddingSpec spec;
  DensePtr tokens;
  DensePtr positions;
  DensePtr segments;
  DensePtr query;
  DensePtr prefix;
  Norm norm;
};

}  // namespace grille

#pragma once

#include "model/blocks/relative_attention.h"
#include "model/blocks/residual.h"

namespace grille {

struct KeysAndValues {
  Value k;
  Value v;
  Value q;  // of the same rows, if it was asked for; before its norm and rotation
};

/// Self-attention. Its two halves are separate, since the queries may come from other rows than the keys.
class Attention {
 public:
  /// `tables` has what all layers share.
  Attention(const Loader& loader, int64_t layer, AttentionSetting tables);
  /// As in their papers, all layers share T5's bias and URPE's gain.
  static AttentionSetting shared_tables(const Loader& loader);

  /// What the other two read of a stream.
  Value enter(const Stream& stream) const { return residual_.enter(stream.pass->tape, stream.x); }
  /// `with_queries` fuses their product with the other two. Only `content` may then be run on the result,
  /// once.
  KeysAndValues keys_and_values(Stream& content, const Value& in, bool with_queries = false) const;
  void run(Stream& stream, const Value& in, const KeysAndValues& keys) const;

  int64_t index;  // of its layer

 private:
  Value heads_of(Stream& stream, const Value& projected, const Norm& norm) const;
  AttentionSpan span_of(const Stream& stream, size_t sequence) const;

  AttentionSpec spec_;
  Residual residual_;
  DensePtr query_;
  DensePtr key_;
  DensePtr value_;
  Norm query_norm_;
  Norm key_norm_;
  AttentionSetting setting_;
  std::optional<RelativeWeights> relative_;
};

}  // namespace grille

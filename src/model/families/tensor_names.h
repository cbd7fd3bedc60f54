#pragma once

#include <string_view>
#include <vector>

#include "grille/io/checkpoint.h"
#include "grille/model/config.h"

namespace grille {

struct HeadNames {
  std::string_view output = "lm_head";
  // Each is empty if the family has none.
  std::string_view bias;
  std::string_view transform;
  std::string_view norm;
};

/// What a family calls its modules. All but the heads lie under `root`, and a layer's under `layers` and its
/// number.
struct TensorNames {
  std::string_view root;
  std::string_view token_embedding;
  std::string_view position_embedding = "embed_positions";
  std::string_view segment_embedding;
  std::string_view embedding_norm;
  std::string_view layers;
  std::string_view attention_norm;
  /// Either one tensor for the three projections, or one for each.
  std::string_view fused;
  bool fused_by_head = false;  // as q, k and v of head 0, then of head 1, and so on
  std::string_view query;
  std::string_view key;
  std::string_view value;
  std::string_view query_norm;
  std::string_view key_norm;
  std::string_view attention_out;
  std::string_view attention_out_norm;  // with NormPlace::around
  std::string_view ffn_norm;
  std::string_view gate = "mlp.gate_proj";  // if it is `up`, the first half of that
  std::string_view up;
  std::string_view down;
  std::string_view ffn_out_norm;  // likewise
  std::string_view final_norm;
  std::string_view relative_bias = "relative_attention_bias";
  HeadNames head;
  HeadNames classifier = {"classifier"};  // see ClassifierSpec
  HeadNames tagger = {"classifier"};
  bool qkv_transposed = false;            // only those are [inputs, outputs]
  bool transposed = false;                // a layer's weights are [inputs, outputs]
  std::vector<std::string_view> buffers;  // the ends of the names of tensors that hold nothing learned
  /// Where a checkpoint's names or shapes are not these, they convert its tensors, and convert them back.
  void (*from_stored)(io::TensorMap&, const ModelConfig&) = nullptr;
  void (*to_stored)(io::TensorMap&, const ModelConfig&) = nullptr;

  const HeadNames& label_head(Pooling pooling) const {
    return pooling == Pooling::none ? tagger : classifier;
  }
};

}  // namespace grille

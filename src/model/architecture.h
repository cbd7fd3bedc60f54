#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/io/checkpoint.h"
#include "grille/model/config.h"
#include "grille/ops/rowwise.h"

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
  std::string_view ffn_norm;
  std::string_view gate = "mlp.gate_proj";
  std::string_view up;
  std::string_view down;
  std::string_view final_norm;
  HeadNames head;
  bool qkv_transposed = false;            // only those are [inputs, outputs]
  bool transposed = false;                // a layer's weights are [inputs, outputs]
  std::vector<std::string_view> buffers;  // the ends of the names of tensors that hold nothing learned
  /// Where a checkpoint's names or shapes are not these, they convert its tensors, and convert them back.
  void (*from_stored)(io::TensorMap&, const ModelConfig&) = nullptr;
  void (*to_stored)(io::TensorMap&, const ModelConfig&) = nullptr;
};

enum class PositionKind { none, learned, sinusoidal, rope, alibi, t5, relative };

/// The one transformer that every family is mapped onto, without its weights.
struct Architecture {
  ModelConfig config;
  const TensorNames* names = nullptr;
  std::string_view class_prefix;  // of transformers' classes, as in LlamaForCausalLM
  std::string_view class_suffix = "ForCausalLM";

  PositionKind positions = PositionKind::none;
  std::vector<float> rope_frequencies;
  bool t5_bidirectional = false;
  int64_t first_position = 0;     // in the table of learned ones
  int64_t farthest_distance = 0;  // that relative positions tell apart; 0 for any
  bool remembers_part = false;    // its config asks that only the start of a segment goes into memory
  bool embedding_norm = false;

  std::optional<NormKind> norm;
  bool norm_after = false;  // of the sum with the residual; there is then no final norm
  double epsilon = 0;
  bool residual = true;

  bool qkv_bias = false;
  bool head_norms = false;
  std::optional<double> scale;
  bool scale_by_depth = false;
  int64_t horizon = 0;  // StableMask's; 0 for none
  std::vector<double> gamma;
  bool sinks = false;
  int64_t urpe_reach = 0;  // 0 for no URPE
  bool attention_output = true;
  bool output_bias = false;

  Activation activation = Activation::silu;
  bool gated = false;
  bool ffn_bias = false;
  std::optional<Activation> head_activation;  // of the transform before the head
  bool tied = false;
  // The content states after the last layer, instead of those before their own.
  bool queries_read_final = false;

  bool operator==(const Architecture&) const = default;
};

}  // namespace grille

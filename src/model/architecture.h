#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/model/config.h"
#include "grille/ops/rowwise.h"

namespace grille {

/// What a family calls its modules. All but the heads lie under `root`, and a layer's under `layers` and its
/// number.
struct TensorNames {
  std::string_view root;
  std::string_view token_embedding;
  std::string_view position_embedding = "embed_positions";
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
  bool transposed = false;                // a layer's weights are [inputs, outputs]
  std::vector<std::string_view> buffers;  // the ends of the names of tensors that hold nothing learned
};

enum class PositionKind { none, learned, sinusoidal, rope, alibi, t5 };

/// The one transformer that every family is mapped onto, without its weights.
struct Architecture {
  ModelConfig config;
  const TensorNames* names = nullptr;
  std::string_view class_prefix;  // of transformers' classes, as in LlamaForCausalLM

  PositionKind positions = PositionKind::none;
  std::vector<float> rope_frequencies;
  bool t5_bidirectional = false;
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
  bool tied = false;

  bool operator==(const Architecture&) const = default;
};

}  // namespace grille

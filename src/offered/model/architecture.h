#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "grille/mask/masks.h"
#include "grille/model/config.h"
#include "grille/ops/rowwise.h"

/// A model without its weights: a spec for each block. The sizes are in its ModelConfig.
namespace grille {

struct NormSpec {
  std::optional<NormKind> kind;
  double epsilon = 0;
  bool has_bias = true;  // if it is a LayerNorm

  bool operator==(const NormSpec&) const = default;
};

/// With f the branch: x + f(norm(x)), norm(x + f(x)), or x + norm(f(norm(x))).
enum class NormPlace { before, after, around };

struct ResidualSpec {
  NormSpec norm;
  NormPlace place = NormPlace::before;
  bool adds = true;  // or else the branch takes the place of its input

  bool operator==(const ResidualSpec&) const = default;
};

enum class RelativePositions { none, rope, alibi, t5, transformer_xl };

struct AttentionSpec {
  Mask mask = masks::causal();
  RelativePositions positions = RelativePositions::none;
  std::vector<float> rope_frequencies;
  bool t5_bidirectional = false;
  int64_t farthest_distance = 0;  // that Transformer-XL's positions tell apart; 0 for any
  bool qkv_bias = false;
  bool qk_norm = false;  // over each head, of the residual's kind
  std::optional<double> scale;
  std::optional<float> softcap;
  int64_t horizon = 0;  // StableMask's; 0 for none
  std::vector<double> gamma;
  bool sinks = false;
  int64_t urpe_reach = 0;  // 0 for no URPE
  bool has_output = true;  // a projection
  bool output_bias = false;

  bool operator==(const AttentionSpec&) const = default;
};

struct FeedForwardSpec {
  Activation activation = Activation::silu;
  bool gated = false;
  bool bias = false;

  bool operator==(const FeedForwardSpec&) const = default;
};

struct LayerSpec {
  AttentionSpec attention;
  ResidualSpec attention_residual;
  FeedForwardSpec feed_forward;
  ResidualSpec feed_forward_residual;

  bool operator==(const LayerSpec&) const = default;
};

enum class AbsolutePositions { none, learned, sinusoidal };

struct EmbeddingSpec {
  AbsolutePositions positions = AbsolutePositions::none;
  int64_t first_position = 0;  // in the table of learned ones
  float scale = 1;             // of the tokens
  bool has_norm = false;

  bool operator==(const EmbeddingSpec&) const = default;
};

/// Of the head that predicts tokens.
struct HeadSpec {
  bool tied = false;
  std::optional<Activation> activation;  // of a transform before it
  float softcap = 0;                     // of the logits; 0 for none
  bool transform_bias = true;
  bool output_bias = true;  // if its names have one

  bool operator==(const HeadSpec&) const = default;
};

/// Of the heads that an encoder's family has in transformers, for a text and for its tokens.
struct ClassifierSpec {
  Pooling pooling = Pooling::first;
  Activation activation = Activation::tanh;  // of a transform, if its names have one

  bool operator==(const ClassifierSpec&) const = default;
};

/// transformers' classes are prefix + language_model, and prefix + infix + "ForSequenceClassification" and
/// the like.
struct ClassNames {
  std::string_view prefix;
  std::string_view language_model = "ForCausalLM";
  std::string_view infix;

  bool operator==(const ClassNames&) const = default;
};

struct TensorNames;

struct Architecture {
  ModelConfig config;  // its masks are filled in from the layers
  const TensorNames* names = nullptr;
  ClassNames classes;
  NormSpec norm;  // of the embedding, of the head's transform, and after a last layer that ends in none
  EmbeddingSpec embedding;
  std::vector<LayerSpec> layers;
  HeadSpec head;
  std::optional<ClassifierSpec> classifier;
  bool may_lack_head = false;   // its checkpoint, which then only gives states
  bool remembers_part = false;  // its config asks that only the start of a segment goes into memory
  /// A query stream reads the content after the last layer, not before its own.
  bool queries_read_final = false;

  bool operator==(const Architecture&) const = default;
};

inline bool has_transformer_xl_positions(const Architecture& model) {
  return model.layers[0].attention.positions == RelativePositions::transformer_xl;
}

}  // namespace grille

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "grille/core/token.h"
#include "grille/kernels/precision.h"
#include "grille/mask/mask.h"

namespace grille {

/// Which states a head of labels reads. With `none` it labels each token.
enum class Pooling { last, first, mean, none };

/// What a language model was trained on.
enum class Predicts { next_token, masked, permutation };

/// What the outputs of a head of labels mean: one label holds, each holds on its own, or each is a number.
enum class Problem { single_label, multi_label, regression };

struct ModelConfig {
  std::string family;  // its config's model_type, or "llama2.c"
  int64_t vocab_size = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t ffn = 0;
  int64_t max_length = 0;           // the positions that the model was made for
  bool bounded = false;             // it has no others
  bool counts_in_cache = false;     // it takes CountPositions::in_cache
  std::vector<Mask> masks;          // its own mask for each layer
  std::vector<Token> stop_tokens;   // they end a generated text
  int64_t prefix_tokens = 0;        // artificial ones that every token sees, which the model adds by itself
  std::vector<std::string> labels;  // what its head predicts in place of tokens
  std::vector<std::string> label_values;  // what its training data called each, if not by name or index
  Pooling pooling = Pooling::last;
  Predicts predicts = Predicts::next_token;
  int64_t segments = 0;              // the kinds of segment that it tells apart
  std::optional<Token> mask_token;   // if its tokenizer has none
  bool orders_context = false;       // a permutation model's given tokens do not all see each other
  std::optional<Token> skipped_pad;  // `Pooling::last` reads the last token that is not this one
  std::string adapted;               // the base model, if this is an adapter merged into it
  bool shares_prefixes = false;      // texts may run as one tree, on one cache
  bool has_head = true;              // or else it only gives states, as a model for embeddings does
  Problem problem = Problem::single_label;
  /// Its head of labels is that of its family's class in transformers. A tagger then reads a word's first
  /// token, and not its last.
  bool has_family_head = false;
  Precision precision = Precision::f32;  // as it was loaded

  bool operator==(const ModelConfig&) const = default;
};

}  // namespace grille

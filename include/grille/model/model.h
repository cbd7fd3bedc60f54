#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/observer.h"
#include "grille/core/tensor.h"
#include "grille/core/token.h"
#include "grille/model/config.h"
#include "grille/model/kv_cache.h"

namespace grille {

struct Network;

/// XLNet's memory of the segments before: what each layer's attention read of their last tokens.
struct Memory {
  int64_t most_tokens = 0;
  std::vector<Tensor> layers;  // f32 [tokens, width]; none at first
};

/// One sequence of a ragged batch.
struct Sequence {
  /// With a cache, the tokens that follow those in it.
  std::vector<Token> tokens;
  /// Over the cached and the new tokens: one mask, or one for each layer. Empty for the model's own.
  std::vector<Mask> masks;
  /// For each of `tokens`. Empty for `Mask::positions` of the first layer's mask.
  std::vector<int64_t> positions;
  /// The indices into `tokens` whose states are wanted; all by default. The last layer computes only these.
  std::optional<std::vector<int64_t>> outputs;
  /// Gives one state in their place: their mean.
  bool averages = false;
  /// The tokens' keys and values are added to it. It is an error if a cached token would see a new one.
  KvCache* cache = nullptr;
  /// Gets the tokens' states after each layer; after the last, those of `outputs`.
  std::function<void(int64_t layer, ConstMatrix states)> on_layer;
  /// Gets each layer's attention weights among the tokens, [heads, tokens, tokens]. It needs all the outputs,
  /// and no cache, memory or query masks.
  std::function<void(int64_t layer, ConstHeads weights)> on_attention;
  /// For a permutation model: the outputs are then the query stream's, which reads the tokens under these
  /// masks.
  std::vector<Mask> query_masks;
  /// For each token, or none.
  std::vector<int64_t> segments;
  /// Every token sees it, and it then takes these in. No gradient flows through it.
  Memory* memory = nullptr;
  /// If the cached and the new tokens are a tree laid out depth first, and the masks keep to its paths: each
  /// one's depth. A state then has the same bits in any tree that holds its path.
  std::vector<int64_t> depths = {};
};

/// Asks for the states that a head of labels reads.
void pool(Sequence& sequence, Pooling pooling);
/// Those that this model's head reads, which passes over its `skipped_pad`.
void pool(Sequence& sequence, const ModelConfig& config);

/// A sentence that names the commands which the model has the head for.
std::string say_its_jobs(const ModelConfig& config);
/// Throws unless the model predicts the next token.
void check_predicts_tokens(const ModelConfig& config, std::string_view job);

struct LoadOptions {
  std::string tokenizer;  // for a `LanguageModel`: one that lies elsewhere
  std::string base;       // the source is a PEFT adapter, and this stands in for the model that it names
  Precision precision = Precision::f32;
};

/// A transformer with frozen weights. Copies share them, and any number of threads may use one.
class Model {
 public:
  /// `source` is a hub name, a folder, or a llama2.c checkpoint file.
  static Model load(const std::string& source, const Observer& observer = {});
  /// A PEFT adapter on `base`, in place of the model that it names.
  static Model load_adapter(const std::string& adapter, const std::string& base,
                            const Observer& observer = {});
  static Model load_with(const std::string& source, const LoadOptions& options,
                         const Observer& observer = {});

  const ModelConfig& config() const;
  /// The pairs of query and key that it and its copies have attended to so far, summed over layers and heads.
  int64_t visible_pairs() const;

  /// The final states of the wanted tokens, one sequence after another: [outputs, width].
  Tensor hidden(std::span<const Sequence> batch) const;
  /// The same before the layers that some heads start with: transformers' `last_hidden_state`.
  Tensor last_states(std::span<const Sequence> batch) const;
  /// States to logits: [rows, width] -> [rows, vocab_size], or [rows, labels].
  Tensor head(const Tensor& states) const;
  /// The same into memory of the caller's.
  void head(ConstMatrix states, Matrix logits) const;

  /// [tokens, vocab_size] for one sequence.
  Tensor logits(std::span<const Token> tokens, const std::optional<Mask>& mask = std::nullopt) const;

 private:
  explicit Model(std::shared_ptr<const Network> network) : network_(std::move(network)) {}

  std::shared_ptr<const Network> network_;
};

}  // namespace grille

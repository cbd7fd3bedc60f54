#pragma once

#include <chrono>
#include <deque>
#include <list>

#include "grille/infer/generate.h"
#include "infer/prefix_walk.h"
#include "offered/infer/decoder.h"

namespace grille {

/// Runs distinct prompts up to their first logits, a few at a time. Those under causal masks share their
/// common prefixes. The others, and long ones whose start the cache can drop, run on their own.
class Prefill {
 public:
  struct Prompt {
    std::span<const Token> tokens;
    std::vector<int64_t> results;  // the generations that start from it
  };
  struct Filled {
    const Prompt* prompt;
    Decoder decoder;
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
    int64_t shared_tokens = 0;
    std::vector<float> logits = {};
  };

  /// All must outlive it.
  Prefill(const ModelConfig& config, const LayerMasks& masks, const GenerateOptions& options,
          std::span<const Prompt> prompts);

  /// Adds the next passes. It starts new prompts while they come to fewer than `room` generations.
  void add_passes(int64_t room, std::vector<Sequence>& batch);
  /// Takes the logits of those passes, which start at `row`, and appends the prompts that are now whole.
  void take(const Tensor& logits, int64_t row, std::deque<Filled>& filled);

 private:
  bool is_causal(const Prompt& prompt) const;
  bool can_share(const Prompt& prompt) const;
  std::optional<KvCache> first_cache(const Prompt& prompt) const;
  Decoder decoder_of(const Prompt& prompt, std::optional<KvCache> cache) const;

  const ModelConfig& config_;
  const LayerMasks& masks_;
  const GenerateOptions& options_;
  std::deque<const Prompt*> waiting_alone_;
  std::list<std::pair<Filled, bool>> alone_;  // each with whether its pass has an output
  std::vector<const Prompt*> of_text_;        // null for a text that is only the start of a long prompt
  std::optional<PrefixWalk> walk_;
  int64_t first_place_ = 0;  // of the walk's pass
  int64_t uncounted_ = 0;    // tokens that ran, and are on no prompt's account yet
  std::chrono::steady_clock::time_point start_;
};

}  // namespace grille

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grille/model/model.h"

namespace grille {

/// sentence-transformers' ways to make one vector of a text's states.
enum class SentencePooling { first, max, mean, mean_by_root, weighted_mean, last };

/// What a sentence-transformers folder says beside its model.
struct SentenceHead {
  /// Asks for the states that the poolings read. `prompt` counts the prompt's tokens.
  void ask(Sequence& sequence, int64_t prompt) const;
  /// The vectors of a batch, from the states that it asked for: [sequences, width].
  Tensor vectors(std::span<const Sequence> batch, Tensor states) const;

  std::vector<SentencePooling> poolings;  // side by side
  bool pools_prompt = true;
  std::vector<std::function<Tensor(Tensor)>> steps;  // on [texts, width], after the pooling
  int64_t width = 0;                                 // after them
  std::optional<int64_t> length;
  bool lowercases = false;
  std::map<std::string, std::string> prompts;
  std::string default_prompt;  // a name, or empty
  bool is_stated = false;      // by a modules.json
};

/// Without a modules.json it is the mean, or for a causal language model the last token, as in
/// sentence-transformers.
SentenceHead read_sentence_head(const std::string& source, const ModelConfig& config,
                                const Observer& observer);

/// Scales each row of [rows, width] to a length of 1.
Tensor to_unit_rows(Tensor rows);

}  // namespace grille

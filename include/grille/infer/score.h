#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "grille/model/language_model.h"

namespace grille {

/// A context and a continuation, tokenized together.
struct Choice {
  std::vector<Token> tokens;
  int64_t first_scored = 0;  // where the continuation starts; at least 1
};

/// Choices that share most of their context.
using Question = std::vector<Choice>;

/// The token to start from when a text has none: BOS, else EOS.
Token start_token(const LanguageModel& language_model);

/// Tokenizes the context together with each continuation, as they are. A token that spans both is scored.
Question question_of(const LanguageModel& language_model, std::string_view context,
                     std::span<const std::string> continuations);

enum class Padding {
  removed,   // sequences run ragged
  masked,    // batches are padded; the pads are hidden and the last real token is read
  attended,  // the classic bug: no padding mask, and the continuation follows the pads
};

enum class Side { left, right };

struct ScoreOptions {
  /// Replaces the model's own mask. If it holds data, that must cover the question's longest choice.
  std::optional<Mask> mask;
  Padding padding = Padding::removed;
  /// Questions in a batch: 10 by default when padded, else as many as fill the kernels.
  std::optional<int64_t> batch_size;
  /// Right by default.
  std::optional<Side> pad_side;
  Token pad = 0;
  /// Off, each choice runs alone.
  bool shares = true;
};

struct ChoiceScore {
  std::vector<double> tokens;  // the log-probability of each token of the continuation
  bool is_greedy = true;       // each is the likeliest

  double total() const;
};

/// For each choice, the sum of the log-probabilities of its continuation's tokens, each given only those
/// before it. Under a causal mask, each prefix that any choices have in common runs once. Where the mask lets
/// earlier tokens see later ones, each continuation token gets a pass of its own, so that none is read before
/// it is scored.
std::vector<std::vector<double>> score(const Model& model, std::span<const Question> questions,
                                       const ScoreOptions& options = {}, const Observer& observer = {});

/// The same token by token. Unless they are padded, a question's bits depend neither on the other questions,
/// nor on the batch size or the threads.
std::vector<std::vector<ChoiceScore>> score_tokens(const Model& model, std::span<const Question> questions,
                                                   const ScoreOptions& options = {},
                                                   const Observer& observer = {});

}  // namespace grille

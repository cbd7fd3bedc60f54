#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/model/language_model.h"

/// What masked and permutation models predict: tokens, given others on both sides.
namespace grille {

struct FillOptions {
  int64_t top_k = 5;
  std::optional<Mask> mask;
};

struct Filling {
  struct Candidate {
    Token id = 0;
    std::string token;
    double probability = 0;
  };

  std::vector<std::vector<Candidate>> blanks;  // each with its best first
  std::string text;                            // with the best in their places
};

/// A blank is written [MASK], or as the tokenizer's mask token, and stands for one token. A masked model
/// predicts each without the others. A permutation model goes from left to right, each given the best for
/// those before it.
Filling fill(const LanguageModel& language_model, std::string_view text, const FillOptions& options = {},
             const Observer& observer = {});

struct ClozeOptions {
  /// Documents are cut into sequences of this many tokens, special ones included: by default 128, or the
  /// model's.
  std::optional<int64_t> length;
  std::optional<int64_t> most_tokens;
  std::optional<Mask> mask;
};

struct Cloze {
  int64_t length = 0;
  // For each token.
  std::vector<double> losses;
  std::vector<int64_t> ranks;  // among the model's guesses, from 0

  /// For each token, 1 if it is among the model's first `guesses`, else 0.
  std::vector<double> hits(int64_t guesses) const;
};

/// Throws what `measure_cloze` would about the model and the length.
void check_cloze(const ModelConfig& config, const ClozeOptions& options);

/// Predicts each token that is not a special one from all the others of its sequence.
Cloze measure_cloze(const LanguageModel& language_model, std::span<const std::string> documents,
                    const ClozeOptions& options = {}, const Observer& observer = {});

}  // namespace grille

#pragma once

#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/infer/score.h"

namespace grille {

/// Where the start token goes: the tokenizer's BOS, else its EOS.
enum class BosRule {
  document,  // before each document, so that its first token is scored
  window,    // also first in each later window
  none,      // nowhere; a document's first token is not scored
};

std::string_view to_string(BosRule rule);

struct PerplexityOptions {
  /// The tokens that a window reads: by default the model's length, or 2,048 if that is less.
  std::optional<int64_t> length;
  /// From one window's start to the next: by default as far as leaves no token out.
  std::optional<int64_t> stride;
  BosRule bos = BosRule::document;
  std::optional<int64_t> most_windows;
  std::optional<Mask> mask;
};

struct Perplexity {
  // The method.
  int64_t length = 0;
  int64_t stride = 0;
  BosRule bos = BosRule::document;
  int64_t unscored = 0;  // the first positions of a window, under a prefix LM
  // What was scored. Words lie between white space.
  int64_t windows = 0;
  int64_t tokens = 0;
  int64_t words = 0;
  int64_t bytes = 0;
  double total_loss = 0;                      // in nats
  std::optional<double> loss_standard_error;  // of the mean for a token, with windows as the samples
  /// For each window: its loss beyond the mean's share, per mean window's tokens. They add up to 0.
  std::vector<double> deviations;
  // For each position of a window.
  std::vector<double> loss_by_position;
  std::vector<int64_t> tokens_by_position;
  bool of_answers = false;  // only answers were scored, and a window is an example

  double bits_per_byte() const { return total_loss / std::numbers::ln2 / static_cast<double>(bytes); }
  double word_loss() const { return total_loss / static_cast<double>(words); }
  double loss() const { return total_loss / static_cast<double>(tokens); }
};

/// Throws what `measure_perplexity` would about these options.
void check_perplexity(const ModelConfig& config, const PerplexityOptions& options);

/// Scores each token once, in the first window that predicts it. No window holds two documents. A mask that
/// lets a position reach its target is refused.
Perplexity measure_perplexity(const LanguageModel& language_model, std::span<const std::string> documents,
                              const PerplexityOptions& options = {}, const Observer& observer = {});

}  // namespace grille

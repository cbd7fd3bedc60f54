#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/infer/sampler.h"
#include "grille/model/language_model.h"

namespace grille {

/// The keys and values of a finished text, for a later prompt that starts as it does.
struct KeptText {
  std::vector<Token> tokens;
  std::optional<KvCache> cache;
};

struct GenerateOptions {
  int64_t max_tokens = 128;
  Sampling sampling;
  /// Replaces the model's own mask. If it holds data, that must cover the prompt and `max_tokens` more.
  std::optional<Mask> mask;
  /// Keep the keys and values that the mask can no longer change. Off, every step runs the whole text.
  bool use_cache = true;
  /// Go on past the model's stop tokens.
  bool ignore_eos = false;
  /// Gets the text piece by piece, in whole characters.
  std::function<void(std::string_view)> on_text;
  /// The text ends before the first of these.
  std::vector<std::string> stop;
  CountPositions positions = CountPositions::in_text;
  /// The texts that run together. It changes no result.
  int64_t batch_size = 32;
  /// Off, the result has no text or tokens, and a text that is streamed takes no memory.
  bool keeps_output = true;
  /// A special token's spelling in a prompt is plain text.
  bool literal = false;
  /// The n-th result is sampled with the seed plus n, so that equal prompts get different samples.
  bool seeds_apart = false;
  /// Of each prompt, from one pass over it. Unless `seeds_apart`, the n-th has the seed plus n.
  int64_t samples = 1;
  /// They end a text as the model's own do.
  std::vector<Token> stop_tokens = {};
  /// For one prompt and one sample, always with the same model and mask. It is read, and then replaced.
  KeptText* kept = nullptr;
};

/// With the seed that one of the results is drawn from.
Sampling sampling_of(const GenerateOptions& options, int64_t result);

struct Generation {
  enum class Stop { max_tokens, eos, context, text };

  std::string text;           // the new part
  std::vector<Token> tokens;  // likewise; a stop token is left out
  Stop stop = Stop::max_tokens;
  int64_t prompt_tokens = 0;
  int64_t computed_tokens = 0;  // tokens run through the model, those run again included
  double prompt_seconds = 0;    // until the first new token
  double decode_seconds = 0;    // from there on
  int64_t shared_tokens = 0;    // those of `computed_tokens` that had run for another text already
};

/// "max_tokens", "eos", "context" or "text".
std::string_view to_string(Generation::Stop stop);

/// Continues `prompt`. An empty one starts from BOS.
Generation generate(const LanguageModel& language_model, std::string_view prompt,
                    const GenerateOptions& options = {}, const Observer& observer = {});

/// Several at once, with each common prefix run once. Each gets what it would alone, from the same seed
/// unless `seeds_apart`. The results are the samples of one prompt after another.
std::vector<Generation> generate(const LanguageModel& language_model, std::span<const std::string> prompts,
                                 const GenerateOptions& options = {}, const Observer& observer = {});

/// The same for prompts that are tokens already. No special token is added, unless a prompt is empty.
std::vector<Generation> generate_from_tokens(const LanguageModel& language_model,
                                             std::span<const std::vector<Token>> prompts,
                                             const GenerateOptions& options = {},
                                             const Observer& observer = {});

}  // namespace grille

#include "grille/infer/perplexity.h"

#include <algorithm>
#include <array>

#include "grille/core/threads.h"
#include "grille/infer/accuracy.h"
#include "grille/io/corpus_file.h"
#include "infer/answer_perplexity.h"
#include "offered/core/fail.h"
#include "offered/infer/layer_masks.h"
#include "offered/infer/prompt.h"
#include "offered/mask/placement.h"

namespace grille {
namespace {

/// It predicts the tokens [first_scored, end) of a document, from those since `begin`.
struct Window {
  size_t document = 0;
  int64_t begin = 0;
  int64_t first_scored = 0;
  int64_t end = 0;
};

/// Settles the method, and returns the mask to run under.
std::optional<Mask> choose_method(const ModelConfig& config, const PerplexityOptions& options,
                                  Perplexity& method, const Observer& observer) {
  const LayerMasks masks(config, options.mask, observer);
  const int64_t length = method.length =
      options.length.value_or(masks.length().value_or(usual_window_length(config)));
  method.bos = options.bos;
  if (options.most_windows.value_or(1) < 1)
    fail("eval: the limit must be at least 1, not {}.", *options.most_windows);
  check_window_length(config, length, observer);
  if (options.mask && options.mask->renumbers())
    fail("eval: the mask applies to each window alone, so it can have no documents, padding or paths.");
  if (masks.follow_prompt())
    fail("eval: the mask follows the prompt, but the data is text with no prompts. Give another {}.",
         option("mask"));
  const NextTokenCheck proof = check_next_token(masks.of_each_layer(), config.heads, length);
  if (proof.leak)
    fail("eval: the mask lets the model see what it must predict, so it has no perplexity. {}", *proof.leak);
  method.unscored = proof.unscored;
  const int64_t longest = length - std::max<int64_t>(method.unscored, options.bos == BosRule::window ? 1 : 0);
  if (longest < 1) fail("eval: a length of {} leaves no token to score.", length);
  method.stride = options.stride.value_or(longest);
  if (method.stride < 1 || method.stride > longest)
    fail("eval: to score each token once, the stride must be from 1 to {}, not {}.", longest, method.stride);
  if (!masks.length()) return options.mask;
  return masks::placed(*options.mask, 0, length);
}

/// What the scored tokens spell.
void count_text(const Tokenizer& tokenizer, const std::string& document, std::span<const Token> tokens,
                const Window& scored, Perplexity& result) {
  std::string text = document;
  if (scored.end < std::ssize(tokens)) text = tokenizer.decode(tokens.first(scored.end));
  text.erase(0, tokenizer.decode(tokens.first(scored.first_scored)).size());
  result.bytes += std::ssize(text);
  result.words += std::ssize(io::words_of(text));
}

}  // namespace

std::string_view to_string(BosRule rule) {
  return std::array{"document", "window", "none"}[static_cast<size_t>(rule)];
}

void add_scores(const ChoiceScore& scores, int64_t position, WindowTotal& window, Perplexity& result) {
  for (const double score : scores.tokens) {
    result.loss_by_position[position] -= score;
    ++result.tokens_by_position[position++];
  }
  window = {window.loss - scores.total(), window.tokens + std::ssize(scores.tokens)};
  result.total_loss -= scores.total();
  result.tokens += std::ssize(scores.tokens);
}

void finish_perplexity(Perplexity& result, std::span<const WindowTotal> windows) {
  for (int64_t position = 0; position < result.length; ++position)
    result.loss_by_position[position] /=
        static_cast<double>(std::max<int64_t>(1, result.tokens_by_position[position]));
  const double mean_tokens = static_cast<double>(result.tokens) / static_cast<double>(result.windows);
  for (const auto& [loss, tokens] : windows)
    result.deviations.push_back((loss - result.loss() * static_cast<double>(tokens)) / mean_tokens);
  result.loss_standard_error = mean_of(result.deviations)->standard_error;
}

void check_perplexity(const ModelConfig& config, const PerplexityOptions& options) {
  Perplexity method;
  choose_method(config, options, method, {});
}

int64_t usual_window_length(const ModelConfig& config) {
  return std::min<int64_t>(config.max_length, 2048);
}

void check_window_length(const ModelConfig& config, int64_t length, const Observer& observer) {
  if (length < 1 || length > 1 << 24) fail("eval: the length must be from 1 to 2^24, not {}.", length);
  if (length > config.max_length && config.bounded)
    fail("eval: the length is {}, but the model has only {} positions.", length, config.max_length);
  warn_if_too_long(config, length, observer);
}

Perplexity measure_perplexity(const LanguageModel& language_model, std::span<const std::string> documents,
                              const PerplexityOptions& options, const Observer& observer) {
  check_predicts_tokens(language_model.model.config(), "eval");
  Perplexity result;
  const ScoreOptions scoring{choose_method(language_model.model.config(), options, result, observer)};
  std::vector<std::vector<Token>> tokens(documents.size());
  parallel_for(std::ssize(documents), [&](int64_t index) {
    tokens[index] = encode_after(language_model.tokenizer, {}, documents[index]);
    if (options.bos != BosRule::none)
      tokens[index].insert(tokens[index].begin(), start_token(language_model));
  });
  std::vector<Window> windows;
  for (size_t document = 0; document < documents.size(); ++document) {
    const int64_t count = std::ssize(tokens[document]);
    Window scored{document, 0, result.unscored + 1, result.unscored + 1};
    for (int64_t begin = 0;
         scored.end < count && std::ssize(windows) < options.most_windows.value_or(INT64_MAX);
         begin += result.stride)
      scored.end =
          windows
              .emplace_back(Window{document, begin, scored.end, std::min(count, begin + result.length + 1)})
              .end;
    if (scored.end > scored.first_scored)
      count_text(language_model.tokenizer, documents[document], tokens[document], scored, result);
  }
  if (windows.empty()) fail("eval: the text has no token to score.");

  result.windows = std::ssize(windows);
  result.loss_by_position.resize(result.length);
  result.tokens_by_position.resize(result.length);
  std::vector<WindowTotal> totals;
  for (int64_t first = 0, end = 0; first < result.windows; first = end) {
    observer.progress({"windows", first, result.windows});
    std::vector<Question> batch;
    for (int64_t held = 0; end < result.windows && held < 4096; ++end) {
      const Window& window = windows[end];
      const std::vector<Token>& all = tokens[window.document];
      batch.push_back(
          {{{all.begin() + window.begin, all.begin() + window.end}, window.first_scored - window.begin}});
      if (options.bos == BosRule::window) batch.back()[0].tokens[0] = all[0];
      held += window.end - window.begin;
    }
    for (const std::vector<ChoiceScore>& scores : score_tokens(language_model.model, batch, scoring)) {
      const Window& window = windows[totals.size()];
      add_scores(scores[0], window.first_scored - window.begin - 1, totals.emplace_back(), result);
    }
  }
  observer.progress({"windows", result.windows, result.windows});
  finish_perplexity(result, totals);
  return result;
}

}  // namespace grille

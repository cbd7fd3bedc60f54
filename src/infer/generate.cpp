#include "grille/infer/generate.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <set>

#include "infer/decoder.h"
#include "infer/logits.h"
#include "offered/core/fail.h"
#include "offered/infer/prompt.h"

namespace grille {
namespace {

/// Gives out a text up to the first of some strings, holding back what may be the start of one.
class TextUntil {
 public:
  explicit TextUntil(std::span<const std::string> stops) : stops_(stops) {}

  bool has_ended() const { return has_ended_; }

  std::string push(const std::string& piece, bool is_last) {
    if (has_ended_) return {};
    held_ += piece;
    size_t end = std::string::npos;
    for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
    has_ended_ = end != std::string::npos;
    const auto may_start_one = [&](size_t at) {
      return !is_last && std::ranges::any_of(stops_, [&](const std::string& stop) {
        return stop.starts_with(std::string_view(held_).substr(at));
      });
    };
    if (!has_ended_) {
      for (end = 0; end < held_.size() && !may_start_one(end);) ++end;
    }
    std::string text = held_.substr(0, end);
    held_.erase(0, end);
    return text;
  }

 private:
  std::span<const std::string> stops_;
  std::string held_;
  bool has_ended_ = false;
};

std::optional<KvCache> cache_for(const ModelConfig& config, const GenerateOptions& options) {
  if (options.use_cache) return KvCache(config, options.positions);
  if (options.positions == CountPositions::in_cache)
    fail("generate: without a cache, positions cannot be counted in it.");
  return std::nullopt;
}

/// One prompt on its way.
class Continuation {
 public:
  Continuation(const LanguageModel& language_model, const std::vector<Token>& prompt, const LayerMasks& masks,
               const GenerateOptions& options, const Sampling& sampling, Generation& result)
      : config_(language_model.model.config()),
        options_(options),
        result_(result),
        sampler_(sampling),
        decoder_(config_, masks, std::ssize(prompt) + options.max_tokens, cache_for(config_, options),
                 prompt),
        stream_(language_model.tokenizer, prompt),
        text_(options.stop),
        stop_tokens_(config_.stop_tokens) {
    result.prompt_tokens = std::ssize(prompt);
    if (stop_tokens_.empty() && language_model.tokenizer.special().eos)
      stop_tokens_ = {*language_model.tokenizer.special().eos};
    if (options.ignore_eos) stop_tokens_.clear();
    if (config_.bounded && is_past_context())
      fail("generate: the prompt has {} tokens but the model has only {} positions.", prompt.size(),
           config_.max_length);
    if (options.max_tokens == 0) finish(Generation::Stop::max_tokens);
  }

  bool is_done() const { return is_done_; }
  bool is_past_context() const { return decoder_.position_of(decoder_.count() - 1) >= config_.max_length; }
  Sequence next() { return decoder_.next(); }

  void take(std::span<const float> logits) {
    const Token token = sampler_.pick(logits);
    const auto now = std::chrono::steady_clock::now();
    const bool is_first = decoder_.count() == result_.prompt_tokens;
    (is_first ? result_.prompt_seconds : result_.decode_seconds) +=
        std::chrono::duration<double>(now - std::exchange(last_, now)).count();
    if (std::ranges::count(stop_tokens_, token) > 0) return finish(Generation::Stop::eos);
    decoder_.push(token);
    if (options_.keeps_output) result_.tokens.push_back(token);
    give_out(text_.push(stream_.push(token), false));
    if (text_.has_ended()) return finish(Generation::Stop::text);
    if (decoder_.count() == result_.prompt_tokens + options_.max_tokens)
      return finish(Generation::Stop::max_tokens);
    if (config_.bounded && is_past_context()) finish(Generation::Stop::context);
  }

 private:
  void give_out(const std::string& piece) {
    if (options_.keeps_output) result_.text += piece;
    if (options_.on_text && !piece.empty()) options_.on_text(piece);
  }

  void finish(Generation::Stop stop) {
    give_out(text_.push(stream_.finish(), true));
    result_.stop = stop;
    result_.computed_tokens = decoder_.computed_tokens();
    is_done_ = true;
  }

  const ModelConfig& config_;
  const GenerateOptions& options_;
  Generation& result_;
  Sampler sampler_;
  Decoder decoder_;
  TextStream stream_;
  TextUntil text_;
  std::vector<Token> stop_tokens_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  bool is_done_ = false;
};

void check_generate(const GenerateOptions& options, size_t prompts) {
  if (options.max_tokens < 0 || options.max_tokens > int64_t{1} << 29)
    fail("generate: max-tokens must be from 0 to 2^29, not {}.", options.max_tokens);
  if (options.batch_size < 1)
    fail("generate: the batch size must be at least 1, not {}.", options.batch_size);
  if (options.on_text && prompts > 1) fail("generate: only one prompt's text can be streamed.");
  if (std::ranges::count(options.stop, "") > 0) fail("generate: a stop string is empty.");
}

std::vector<Token> prompt_tokens(const LanguageModel& language_model, std::vector<Token> tokens,
                                 const LayerMasks& masks, const GenerateOptions& options) {
  const int64_t max_tokens = options.max_tokens;
  if (tokens.empty()) tokens.push_back(start_token(language_model));
  const int64_t length = std::ssize(tokens) + max_tokens;
  if (masks.length().value_or(length) != length) {
    fail(
        "mask: its data covers {} tokens, but the prompt's {} and max-tokens {} make {}. Build the mask for "
        "that length.",
        *masks.length(), tokens.size(), max_tokens, length);
  }
  return tokens;
}

}  // namespace

std::string_view to_string(Generation::Stop stop) {
  return std::array{"max_tokens", "eos", "context", "text"}[static_cast<size_t>(stop)];
}

std::vector<Generation> generate(const LanguageModel& language_model, std::span<const std::string> prompts,
                                 const GenerateOptions& options, const Observer& observer) {
  const Tokenizer tokenizer = language_model.tokenizer.reading_special_tokens(
      !options.literal && language_model.tokenizer.reads_special_tokens());
  std::vector<std::vector<Token>> encoded;
  encoded.reserve(prompts.size());
  for (const std::string& prompt : prompts)
    encoded.push_back(
        encode_open(tokenizer, options.literal ? fill_prompt("{text}", prompt) : Prompt{prompt}));
  return generate_from_tokens(language_model, encoded, options, observer);
}

std::vector<Generation> generate_from_tokens(const LanguageModel& language_model,
                                             std::span<const std::vector<Token>> prompts,
                                             const GenerateOptions& options, const Observer& observer) {
  check_generate(options, prompts.size());
  const Model& model = language_model.model;
  check_predicts_tokens(model.config(), "generate");
  const LayerMasks masks(model.config(), options.mask, observer);
  if (options.sampling.temperature > 0 && !options.seeds_apart &&
      std::set(prompts.begin(), prompts.end()).size() < prompts.size())
    observer.warn("equal prompts get equal samples from one seed. For different ones, give no seed.");
  std::vector<Generation> results(prompts.size());
  std::list<Continuation> running;
  bool has_warned = options.positions == CountPositions::in_cache;
  const int64_t total = std::ssize(prompts);
  for (int64_t started = 0; started < total || !running.empty();) {
    if (total > 1) observer.progress({"generating", started - std::ssize(running), total});
    constexpr int64_t most_prompt_tokens = 2048;  // in one pass
    for (int64_t tokens = 0;
         started < total && std::ssize(running) < options.batch_size && tokens < most_prompt_tokens;
         ++started) {
      Sampling sampling = options.sampling;
      sampling.seed += options.seeds_apart ? started : 0;
      running.emplace_back(language_model, prompt_tokens(language_model, prompts[started], masks, options),
                           masks, options, sampling, results[started]);
      tokens += results[started].prompt_tokens;
    }
    std::erase_if(running, [](const Continuation& one) { return one.is_done(); });
    if (!has_warned && std::ranges::any_of(running, &Continuation::is_past_context)) {
      observer.warn(fmt::format("the text runs past the {} positions that the model was made for.",
                                model.config().max_length));
      has_warned = true;
    }
    std::vector<Sequence> batch;
    for (Continuation& one : running) batch.push_back(one.next());
    const Tensor logits = model.head(model.hidden(batch));
    auto sequence = batch.begin();
    int64_t row = 0;
    for (Continuation& one : running) {
      if (!sequence++->outputs->empty()) one.take(logits_at(logits, row++));
    }
    std::erase_if(running, [](const Continuation& one) { return one.is_done(); });
  }
  if (total > 1) observer.progress({"generating", total, total});
  if (std::ranges::count(results, Generation::Stop::context, &Generation::stop) > 0)
    observer.warn(
        fmt::format("the text stops here: the model has only {} positions.", model.config().max_length));
  return results;
}

Generation generate(const LanguageModel& language_model, std::string_view prompt,
                    const GenerateOptions& options, const Observer& observer) {
  return generate(language_model, std::array{std::string(prompt)}, options, observer)[0];
}

}  // namespace grille

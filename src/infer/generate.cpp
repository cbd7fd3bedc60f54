#include "grille/infer/generate.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>

#include "infer/logits.h"
#include "infer/prefill.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"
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

/// One sample of a prompt on its way.
class Continuation {
 public:
  Continuation(const LanguageModel& language_model, const Prefill::Filled& filled, Decoder decoder,
               const GenerateOptions& options, const Sampling& sampling, Generation& result)
      : config_(language_model.model.config()),
        options_(options),
        result_(result),
        sampler_(sampling),
        decoder_(std::move(decoder)),
        stream_(language_model.tokenizer, filled.prompt->tokens),
        text_(options.stop),
        stop_tokens_(config_.stop_tokens),
        last_(filled.start) {
    if (stop_tokens_.empty() && language_model.tokenizer.special().eos)
      stop_tokens_ = {*language_model.tokenizer.special().eos};
    stop_tokens_.insert(stop_tokens_.end(), options.stop_tokens.begin(), options.stop_tokens.end());
    if (options.kept != nullptr)
      options.kept->tokens.assign(filled.prompt->tokens.begin(), filled.prompt->tokens.end());
    if (options.ignore_eos) stop_tokens_.clear();
    take(filled.logits);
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
    if (options_.kept != nullptr) options_.kept->tokens.push_back(token);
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
    if (options_.kept != nullptr) options_.kept->cache = decoder_.take_cache();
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
  std::chrono::steady_clock::time_point last_;
  bool is_done_ = false;
};

void check_generate(const GenerateOptions& options, size_t prompts) {
  if (options.max_tokens < 0 || options.max_tokens > int64_t{1} << 29)
    fail("generate: max-tokens must be from 0 to 2^29, not {}.", options.max_tokens);
  if (options.batch_size < 1)
    fail("generate: the batch size must be at least 1, not {}.", options.batch_size);
  if (options.samples < 1 || options.samples > 1 << 20)
    fail("generate: {} must be from 1 to 2^20, not {}.", option("samples"), options.samples);
  if (options.samples > 1 && (options.sampling.temperature == 0 || options.sampling.top_k == 1))
    fail("generate: with {} 0 or {} 1, all {} samples would be equal.", option("temperature"),
         option("top_k"), options.samples);
  if (options.on_text && (prompts > 1 || options.samples > 1))
    fail("generate: only one prompt's text can be streamed, and one sample of it.");
  if (options.kept != nullptr && (prompts > 1 || options.samples > 1))
    fail("generate: only one prompt's cache can be kept, and for one sample.");
  if (!options.use_cache && options.positions == CountPositions::in_cache)
    fail("generate: without a cache, positions cannot be counted in it.");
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

/// Returns whether a prompt runs past the positions that the model was made for, and throws if it has no
/// others.
bool check_positions(const ModelConfig& config, const LayerMasks& masks,
                     std::span<const std::vector<Token>> prompts) {
  const std::vector<int64_t> positions =
      masks.length() ? masks.positions(*masks.length()) : std::vector<int64_t>();
  const auto past = std::ranges::find_if(prompts, [&](const std::vector<Token>& prompt) {
    return (positions.empty() ? std::ssize(prompt) - 1 : positions[prompt.size() - 1]) >= config.max_length;
  });
  if (past != prompts.end() && config.bounded)
    fail("generate: the prompt has {} tokens but the model has only {} positions.", past->size(),
         config.max_length);
  return past != prompts.end();
}

std::vector<Prefill::Prompt> distinct_prompts(std::span<const std::vector<Token>> prompts, int64_t samples) {
  std::vector<Prefill::Prompt> distinct;
  std::map<std::reference_wrapper<const std::vector<Token>>, size_t, std::less<std::vector<Token>>> known;
  int64_t result = 0;
  for (const std::vector<Token>& tokens : prompts) {
    const auto [own, is_new] = known.try_emplace(tokens, distinct.size());
    if (is_new) distinct.push_back({tokens});
    for (int64_t sample = 0; sample < samples; ++sample) distinct[own->second].results.push_back(result++);
  }
  return distinct;
}

}  // namespace

Sampling sampling_of(const GenerateOptions& options, int64_t result) {
  Sampling sampling = options.sampling;
  sampling.seed += options.seeds_apart ? result : result % options.samples;
  return sampling;
}

std::string_view to_string(Generation::Stop stop) {
  return std::array{"max_tokens", "eos", "context", "text"}[static_cast<size_t>(stop)];
}

std::vector<Generation> generate(const LanguageModel& language_model, std::span<const std::string> prompts,
                                 const GenerateOptions& options, const Observer& observer) {
  const Tokenizer tokenizer = honouring_literal(language_model.tokenizer, options.literal);
  const auto is_plain = [&](const std::string& prompt) {
    return !prompt.empty() && !tokenizer.find_special(prompt);
  };
  if (tokenizer.has_chat_template() && std::ranges::any_of(prompts, is_plain))
    observer.warn(compose(
        "the model has a chat template, and this prompt does not use it. For an answer to it, use {}.",
        option("chat")));
  const auto encoded = map_to_vector(prompts, [&](const std::string& prompt) {
    return encode_open(tokenizer, options.literal ? fill_prompt("{text}", prompt) : Prompt{prompt});
  });
  return generate_from_tokens(language_model, encoded, options, observer);
}

std::vector<Generation> generate_from_tokens(const LanguageModel& language_model,
                                             std::span<const std::vector<Token>> prompts,
                                             const GenerateOptions& options, const Observer& observer) {
  check_generate(options, prompts.size());
  const Model& model = language_model.model;
  check_predicts_tokens(model.config(), "generate");
  const LayerMasks masks(model.config(), options.mask, observer);
  const Sampler checked(options.sampling);
  std::vector<std::vector<Token>> tokens;
  std::vector<Generation> results;
  for (const std::vector<Token>& prompt : prompts) {
    tokens.push_back(prompt_tokens(language_model, prompt, masks, options));
    results.insert(results.end(), options.samples, {.prompt_tokens = std::ssize(tokens.back())});
  }
  bool is_past_context = check_positions(model.config(), masks, tokens);
  if (options.max_tokens == 0) return results;
  const std::vector<Prefill::Prompt> distinct = distinct_prompts(tokens, options.samples);
  if (options.sampling.temperature > 0 && !options.seeds_apart && distinct.size() < prompts.size())
    observer.warn("equal prompts get equal samples from one seed. For different ones, give no seed.");

  Prefill prefill(model.config(), masks, options, distinct);
  std::deque<Prefill::Filled> filled;
  size_t taken = 0;  // of the first one's results
  std::list<Continuation> running;
  bool has_warned = options.positions == CountPositions::in_cache;
  const int64_t total = std::ssize(results);
  for (int64_t started = 0;;) {
    std::erase_if(running, [](const Continuation& one) { return one.is_done(); });
    for (; !filled.empty() && std::ssize(running) < options.batch_size; ++started) {
      Prefill::Filled& from = filled.front();
      const int64_t result = from.prompt->results[taken++];
      results[result].shared_tokens = taken == 1 ? from.shared_tokens : from.decoder.computed_tokens();
      const bool is_last = taken == from.prompt->results.size();
      running.emplace_back(language_model, from, is_last ? std::move(from.decoder) : from.decoder.fork(),
                           options, sampling_of(options, result), results[result]);
      if (running.back().is_done()) running.pop_back();
      if (!is_last) continue;
      filled.pop_front();
      taken = 0;
    }
    is_past_context = is_past_context || std::ranges::any_of(running, &Continuation::is_past_context);
    if (is_past_context && !std::exchange(has_warned, true))
      observer.warn(fmt::format("the text runs past the {} positions that the model was made for.",
                                model.config().max_length));
    std::vector<Sequence> batch;
    for (Continuation& one : running) batch.push_back(one.next());
    prefill.add_passes(options.batch_size - std::ssize(running), batch);
    if (batch.empty()) break;
    if (total > 1) observer.progress({"generating", started - std::ssize(running), total});
    const Tensor logits = model.head(model.hidden(batch));
    auto sequence = batch.begin();
    int64_t row = 0;
    for (Continuation& one : running) {
      if (!sequence++->outputs->empty()) one.take(logits_at(logits, row++));
    }
    prefill.take(logits, row, filled);
  }
  if (total > 1) observer.progress({"generating", total, total});
  if (std::ranges::count(results, Generation::Stop::context, &Generation::stop) > 0)
    observer.warn(
        fmt::format("the text stops here: the model has only {} positions.", model.config().max_length));
  return results;
}

Generation generate(const LanguageModel& language_model, std::string_view prompt,
                    const GenerateOptions& options, const Observer& observer) {
  if (options.samples > 1) fail("generate: for several samples, give a list of prompts.");
  return generate(language_model, std::array{std::string(prompt)}, options, observer)[0];
}

}  // namespace grille

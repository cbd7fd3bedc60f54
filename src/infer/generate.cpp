#include "grille/infer/generate.h"

#include <algorithm>

#include "core/fail.h"
#include "infer/layer_masks.h"
#include "infer/prompt.h"

namespace grille {
namespace {

/// Gives the logits after a growing text, running again only the tokens whose states the newest one changes.
class Decoder {
 public:
  /// `length` is that of the finished text.
  Decoder(const Model& model, const LayerMasks& masks, int64_t length, bool use_cache)
      : model_(model), masks_(masks.placed(0, length)), use_cache_(use_cache), cache_(model.config()) {
    if (masks.length()) positions_ = masks.positions(length);
  }

  int64_t position_of(int64_t index) const { return positions_.empty() ? index : positions_[index]; }
  int64_t computed_tokens() const { return computed_tokens_; }

  Tensor logits_after(std::span<const Token> tokens) {
    const int64_t count = std::ssize(tokens);
    int64_t kept = use_cache_ ? cache_.length() : 0;
    for (const std::vector<bool> exact = masks_.exact_cuts(count); !exact[kept];) --kept;
    cache_.truncate(kept);
    Sequence sequence{.tokens = {tokens.begin() + kept, tokens.end()},
                      .masks = masks_.of_each_layer(),
                      .outputs = std::vector{count - kept - 1},
                      .cache = use_cache_ ? &cache_ : nullptr};
    for (int64_t index = kept; index < count; ++index) sequence.positions.push_back(position_of(index));
    computed_tokens_ += count - kept;
    return model_.head(model_.hidden({&sequence, 1}));
  }

 private:
  const Model& model_;
  LayerMasks masks_;
  bool use_cache_;
  KvCache cache_;
  std::vector<int64_t> positions_;  // empty when they are the indices
  int64_t computed_tokens_ = 0;
};

std::vector<Token> stop_tokens(const LanguageModel& language_model) {
  std::vector<Token> tokens = language_model.model.config().stop_tokens;
  if (tokens.empty() && language_model.tokenizer.special().eos)
    tokens.push_back(*language_model.tokenizer.special().eos);
  return tokens;
}

}  // namespace

std::string_view to_string(Generation::Stop stop) {
  if (stop == Generation::Stop::eos) return "eos";
  return stop == Generation::Stop::context ? "context" : "max_tokens";
}

Generation generate(const LanguageModel& language_model, std::string_view prompt,
                    const GenerateOptions& options, const Observer& observer) {
  constexpr int64_t most_tokens = int64_t{1} << 29;
  if (options.max_tokens < 0 || options.max_tokens > most_tokens) {
    fail("generate: max-tokens must be from 0 to 2^29, not {}.", options.max_tokens);
  }
  Sampler sampler(options.sampling);
  const ModelConfig& config = language_model.model.config();
  check_predicts_tokens(config, "generate");
  std::vector<Token> tokens = encode_open(language_model.tokenizer, {std::string(prompt)});
  if (tokens.empty()) tokens.push_back(start_token(language_model));
  Generation result{.prompt_tokens = std::ssize(tokens)};

  const LayerMasks masks(config, options.mask, observer);
  const int64_t length = result.prompt_tokens + options.max_tokens;
  if (masks.length().value_or(length) != length) {
    fail(
        "mask: its data covers {} tokens, but the prompt's {} and max-tokens {} make {}. Build the mask for "
        "that length.",
        *masks.length(), result.prompt_tokens, options.max_tokens, length);
  }
  Decoder decoder(language_model.model, masks, length, options.use_cache);
  if (config.bounded && decoder.position_of(result.prompt_tokens - 1) >= config.max_length) {
    fail("generate: the prompt has {} tokens but the model has only {} positions.", result.prompt_tokens,
         config.max_length);
  }

  const std::vector<Token> stops = options.ignore_eos ? std::vector<Token>() : stop_tokens(language_model);
  TextStream stream(language_model.tokenizer, tokens);
  const auto give_out = [&](const std::string& piece) {
    result.text += piece;
    if (options.on_text && !piece.empty()) options.on_text(piece);
  };
  bool past_context = false;
  while (std::ssize(tokens) < length) {
    if (!past_context && decoder.position_of(std::ssize(tokens) - 1) >= config.max_length) {
      if (config.bounded) {
        observer.warn(
            fmt::format("the text stops here: the model has only {} positions.", config.max_length));
        result.stop = Generation::Stop::context;
        break;
      }
      observer.warn(
          fmt::format("the text runs past the {} positions that the model was made for.", config.max_length));
      past_context = true;
    }
    const Token token = sampler.pick(decoder.logits_after(tokens).floats());
    if (std::ranges::find(stops, token) != stops.end()) {
      result.stop = Generation::Stop::eos;
      break;
    }
    tokens.push_back(token);
    result.tokens.push_back(token);
    give_out(stream.push(token));
  }
  give_out(stream.finish());
  result.computed_tokens = decoder.computed_tokens();
  return result;
}

}  // namespace grille

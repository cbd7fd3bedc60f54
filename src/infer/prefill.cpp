#include "infer/prefill.h"

#include <numeric>

#include "infer/logits.h"

namespace grille {

Prefill::Prefill(const ModelConfig& config, const LayerMasks& masks, const GenerateOptions& options,
                 std::span<const Prompt> prompts)
    : config_(config), masks_(masks), options_(options) {
  std::vector<std::span<const Token>> texts;
  for (const Prompt& prompt : prompts) {
    if (!can_share(prompt)) {
      waiting_alone_.push_back(&prompt);
      continue;
    }
    texts.push_back(prompt.tokens);
    of_text_.push_back(&prompt);
    for (int64_t end = 0; end + Decoder::longest_whole < std::ssize(prompt.tokens);) {
      texts.push_back(prompt.tokens.first(end += Decoder::part_tokens));
      of_text_.push_back(nullptr);
    }
  }
  walk_.emplace(config, masks, std::move(texts), true);
}

// Then a cache of any start of the prompt is exact.
bool Prefill::is_causal(const Prompt& prompt) const {
  const int64_t tokens = std::ssize(prompt.tokens);
  const int64_t length = tokens + options_.max_tokens;
  return options_.use_cache && options_.positions == CountPositions::in_text && !masks_.follow_prompt() &&
         masks_.is_causal(tokens, length, length);
}

bool Prefill::can_share(const Prompt& prompt) const {
  const int64_t tokens = std::ssize(prompt.tokens);
  return options_.kept == nullptr && config_.shares_prefixes && is_causal(prompt) &&
         (tokens <= Decoder::longest_whole || !drops_keys_before(masks_.distinct(), tokens));
}

std::optional<KvCache> Prefill::first_cache(const Prompt& prompt) const {
  if (!options_.use_cache) return std::nullopt;
  KeptText kept = options_.kept == nullptr ? KeptText() : std::exchange(*options_.kept, {});
  if (kept.cache && config_.shares_prefixes && is_causal(prompt)) {
    const int64_t length = kept.cache->length();
    const int64_t common =
        std::ranges::mismatch(kept.tokens, prompt.tokens.first(prompt.tokens.size() - 1)).in1 -
        kept.tokens.begin();
    if (common >= length) return std::move(kept.cache);
    std::vector<int64_t> start(common);
    std::iota(start.begin(), start.end(), 0);
    if (!drops_keys_before(masks_.distinct(), length)) return kept.cache->path(start);
  }
  return KvCache(config_, options_.positions);
}

Decoder Prefill::decoder_of(const Prompt& prompt, std::optional<KvCache> cache) const {
  return {config_,
          masks_.for_prompt(std::ssize(prompt.tokens)),
          std::ssize(prompt.tokens) + options_.max_tokens,
          std::move(cache),
          {prompt.tokens.begin(), prompt.tokens.end()}};
}

void Prefill::add_passes(int64_t room, std::vector<Sequence>& batch) {
  int64_t tokens = 0;
  const auto has_room = [&] { return room > 0 && tokens < Decoder::part_tokens; };
  for (const auto& [own, has_output] : alone_) room -= std::ssize(own.prompt->results);
  for (; !waiting_alone_.empty() && has_room(); waiting_alone_.pop_front()) {
    const Prompt& prompt = *waiting_alone_.front();
    Filled& own = alone_.emplace_back(Filled{&prompt, decoder_of(prompt, first_cache(prompt))}, false).first;
    own.shared_tokens = own.decoder.computed_tokens();
    room -= std::ssize(prompt.results);
    tokens += std::ssize(prompt.tokens);
  }
  for (auto& [own, has_output] : alone_)
    has_output = !batch.emplace_back(own.decoder.next()).outputs->empty();

  // A text with no tokens of its own goes with the one that it equals.
  int64_t end = first_place_ = walk_->done();
  for (; end < walk_->size() && (has_room() || walk_->own(end) == 0); ++end) {
    if (const Prompt* prompt = of_text_[walk_->text_at(end)]) room -= std::ssize(prompt->results);
    tokens += walk_->own(end);
  }
  if (end == first_place_) return;
  if (uncounted_ == 0) start_ = std::chrono::steady_clock::now();
  Sequence& tree = batch.emplace_back(walk_->next(end, true));
  for (int64_t place = first_place_; place < end; ++place) {
    if (const Prompt* prompt = of_text_[walk_->text_at(place)])
      tree.outputs->push_back(walk_->row_of(place, std::ssize(prompt->tokens) - 1));
  }
}

void Prefill::take(const Tensor& logits, int64_t row, std::deque<Filled>& filled) {
  const auto finish = [&](Filled own) {
    const std::span<const float> first = logits_at(logits, row++);
    own.logits.assign(first.begin(), first.end());
    filled.push_back(std::move(own));
  };
  for (auto& [own, has_output] : alone_) {
    if (has_output) finish(std::move(own));
  }
  std::erase_if(alone_, [](const auto& entry) { return entry.second; });
  for (int64_t place = first_place_; place < walk_->done(); ++place) {
    uncounted_ += walk_->own(place);
    if (const Prompt* prompt = of_text_[walk_->text_at(place)])
      finish({prompt, decoder_of(*prompt, walk_->keys_of(place)), start_,
              std::ssize(prompt->tokens) - std::exchange(uncounted_, 0)});
  }
}

}  // namespace grille

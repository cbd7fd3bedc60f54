#include "model/batch_layout.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "grille/mask/cache.h"
#include "grille/mask/masks.h"
#include "mask/placement.h"

namespace grille {
namespace {

int64_t cached_tokens(const Sequence& sequence) {
  return sequence.cache == nullptr ? 0 : sequence.cache->length();
}

}  // namespace

BatchLayout::BatchLayout(const ModelConfig& config, std::span<const Sequence> batch) : config_(config) {
  spans.reserve(batch.size());
  for (const Sequence& sequence : batch) add(sequence);
}

void BatchLayout::add(const Sequence& sequence) {
  const KvCache* cache = sequence.cache;
  if (cache != nullptr && !cache->fits(config_))
    fail("model: the cache was made for a model of another shape.");
  if (cache != nullptr &&
      std::ranges::any_of(spans, [&](const Span& other) { return other.sequence->cache == cache; }))
    fail("model: two sequences of the batch share one cache.");
  const std::vector<Mask>& masks = sequence.masks.empty() ? config_.masks : sequence.masks;
  if (masks.size() != 1 && std::ssize(masks) != config_.layers)
    fail("model: there are {} masks for {} layers. Give one, or one for each.", masks.size(), config_.layers);

  const int64_t count = std::ssize(sequence.tokens);
  const bool has_prefix = cache != nullptr && cache->has_started();
  Span span{.sequence = &sequence,
            .first_row = std::ssize(tokens),
            .prefix_rows = has_prefix ? 0 : config_.prefix_tokens};
  span.rows = span.prefix_rows + count;
  for (int64_t position = -span.prefix_rows; position < 0; ++position) {
    tokens.push_back(-1);
    positions.push_back(position);
  }
  add_tokens(sequence, masks[0]);

  span.outputs = sequence.outputs ? std::ssize(*sequence.outputs) : count;
  if (sequence.averages && span.outputs == 0) fail("model: a sequence has no outputs to average.");
  std::vector<int64_t> from_end(span.outputs);
  bool is_whole = span.outputs == span.rows;
  for (int64_t index = 0; index < span.outputs; ++index) {
    const int64_t output = sequence.outputs ? (*sequence.outputs)[index] : index;
    if (output < 0 || output >= count) fail("model: output {} is not one of {} tokens.", output, count);
    output_rows.push_back(span.first_row + span.prefix_rows + output);
    from_end[index] = output - count;
    is_whole = is_whole && output == index;
  }
  wants_all = wants_all && is_whole;
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    const Mask& mask = masks[masks.size() == 1 ? 0 : layer];
    span.plans.push_back(
        plan(span, layer, mask, layer + 1 == config_.layers && !is_whole ? &from_end : nullptr));
  }
  spans.push_back(std::move(span));
}

void BatchLayout::add_tokens(const Sequence& sequence, const Mask& first_mask) {
  const int64_t count = std::ssize(sequence.tokens);
  std::vector<int64_t> own = sequence.positions;
  if (own.empty()) {
    own = first_mask.positions(cached_tokens(sequence) + count);
    own.erase(own.begin(), own.end() - count);
  }
  if (std::ssize(own) != count) fail("model: there are {} positions for {} tokens.", own.size(), count);
  for (const int64_t position : own) {
    if (position < 0 || (config_.bounded && position >= config_.max_length))
      fail("model: it has no position {}; its positions run from 0 to {}.", position, config_.max_length - 1);
  }
  for (const Token token : sequence.tokens) {
    if (token < 0 || token >= config_.vocab_size)
      fail("model: the token {} is outside its vocabulary of {}. Is this the model's tokenizer?", token,
           config_.vocab_size);
  }
  tokens.insert(tokens.end(), sequence.tokens.begin(), sequence.tokens.end());
  positions.insert(positions.end(), own.begin(), own.end());
}

void BatchLayout::check_cache_is_exact(const KvCache& cache, const Mask& mask, int64_t length) const {
  if (cache.settled() == cache.length()) return;
  LookAhead ahead(mask, length, config_.heads);
  for (int64_t row = cache.settled(); row < cache.length(); ++row) {
    if (ahead.reach(row, length, cache.length()) == cache.length()) continue;
    fail(
        "model: under this mask one of the {} cached tokens sees a new one. Truncate the cache to one of "
        "exact_cuts() and run the rest again.",
        cache.length());
  }
}

std::shared_ptr<const Plan> BatchLayout::plan(const Span& span, int64_t layer, const Mask& mask,
                                              const std::vector<int64_t>* from_end) {
  const KvCache* cache = span.sequence->cache;
  const int64_t cached = cached_tokens(*span.sequence);
  const int64_t length = cached + std::ssize(span.sequence->tokens);
  const int64_t dropped = cache == nullptr ? 0 : cached - key_count(cache->held(layer));
  const auto [known, is_new] = plans_.try_emplace({&mask.node(), cache, span.rows, length - dropped});
  if (from_end == nullptr && known->second) return known->second;
  if (is_new && cache != nullptr) check_cache_is_exact(*cache, mask, length);
  Mask whole = mask;
  if (dropped > 0 && length > cached) {
    std::vector<KeyRange> held(cache->held(layer).begin(), cache->held(layer).end());
    append_keys(held, {cached, length});
    whole = masks::on_held(mask, std::move(held));
  }
  const int64_t prefix = config_.prefix_tokens;
  const int64_t keys = prefix + length - dropped;
  if (prefix > 0)
    whole = masks::placed(whole, prefix, length - dropped) | (masks::prefix(prefix) & masks::causal());
  if (from_end == nullptr)
    return known->second = std::make_shared<const Plan>(whole, Extent{span.rows, keys, 1, config_.heads});
  std::vector<int64_t> q_index = *from_end;
  for (int64_t& index : q_index) index += keys;
  return std::make_shared<const Plan>(whole,
                                      Extent{std::ssize(q_index), keys, 1, config_.heads, {}, q_index});
}

}  // namespace grille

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
  const int64_t entries = cache == nullptr ? 0 : cache->entries();
  Span span{.sequence = &sequence,
            .first_row = std::ssize(tokens),
            .prefix_rows = entries > 0 ? 0 : config_.prefix_tokens};
  span.rows = span.prefix_rows + count;
  for (int64_t position = -span.prefix_rows; position < 0; ++position) {
    tokens.push_back(-1);
    positions.push_back(position);
  }
  add_tokens(sequence, masks[0]);

  span.outputs = sequence.outputs ? std::ssize(*sequence.outputs) : count;
  if (sequence.averages && span.outputs == 0) fail("model: a sequence has no outputs to average.");
  std::vector<int64_t> q_index(span.outputs);
  bool is_whole = span.outputs == span.rows;
  for (int64_t index = 0; index < span.outputs; ++index) {
    const int64_t output = sequence.outputs ? (*sequence.outputs)[index] : index;
    if (output < 0 || output >= count) fail("model: output {} is not one of {} tokens.", output, count);
    output_rows.push_back(span.first_row + span.prefix_rows + output);
    q_index[index] = entries + span.prefix_rows + output;
    is_whole = is_whole && output == index;
  }
  wants_all = wants_all && is_whole;
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    const Mask& mask = masks[masks.size() == 1 ? 0 : layer];
    span.plans.push_back(plan(span, mask, layer + 1 == config_.layers && !is_whole ? &q_index : nullptr));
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

std::shared_ptr<const Plan> BatchLayout::plan(const Span& span, const Mask& mask,
                                              const std::vector<int64_t>* q_index) {
  const int64_t cached = cached_tokens(*span.sequence);
  const int64_t length = cached + std::ssize(span.sequence->tokens);
  const int64_t prefix = config_.prefix_tokens;
  const auto [known, is_new] = plans_.try_emplace({&mask.node(), span.rows, length});
  if (q_index == nullptr && known->second) return known->second;
  if (is_new && cached > 0 && !exact_cuts(mask, length, config_.heads)[cached]) {
    fail(
        "model: under this mask one of the {} cached tokens sees a new one. Truncate the cache to one of "
        "exact_cuts() and run the rest again.",
        cached);
  }
  const Mask whole =
      prefix == 0 ? mask : masks::placed(mask, prefix, length) | (masks::prefix(prefix) & masks::causal());
  if (q_index != nullptr)
    return std::make_shared<const Plan>(
        whole, Extent{std::ssize(*q_index), prefix + length, 1, config_.heads, {}, *q_index});
  return known->second =
             std::make_shared<const Plan>(whole, Extent{span.rows, prefix + length, 1, config_.heads});
}

}  // namespace grille

#include "model/batch_layout.h"

#include <algorithm>
#include <utility>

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
  has_queries = !batch.empty() && !batch[0].query_masks.empty();
  for (const Sequence& sequence : batch) add(sequence);
}

void BatchLayout::check(const Sequence& sequence) const {
  const KvCache* cache = sequence.cache;
  if (cache != nullptr && !cache->fits(config_))
    fail("model: the cache was made for a model of another shape.");
  if (cache != nullptr && cache->is_torn())
    fail("model: an earlier pass on this cache did not finish. Make a new cache.");
  const Memory* memory = sequence.memory;
  const auto shares = [&](const Span& other) {
    return (cache != nullptr && other.sequence->cache == cache) ||
           (memory != nullptr && other.sequence->memory == memory);
  };
  if ((cache != nullptr || memory != nullptr) && std::ranges::any_of(spans, shares))
    fail("model: two sequences of the batch share one cache or memory.");
  for (const size_t count : {sequence.masks.size(), sequence.query_masks.size()}) {
    if (count > 1 && std::cmp_not_equal(count, config_.layers))
      fail("model: there are {} masks for {} layers. Give one, or one for each.", count, config_.layers);
  }
  if (sequence.query_masks.empty() == has_queries)
    fail("model: either all sequences of a batch have query masks, or none.");
  if (!sequence.segments.empty() && sequence.segments.size() != sequence.tokens.size())
    fail("model: there are {} segments for {} tokens.", sequence.segments.size(), sequence.tokens.size());
  for (const int64_t segment : sequence.segments) {
    if (segment < 0 || segment >= config_.segments)
      fail("model: it has no segment {}; it tells {} apart.", segment, config_.segments);
  }
  if (sequence.on_attention && (sequence.outputs || cache != nullptr || memory != nullptr || has_queries))
    fail("model: on_attention needs all the outputs, and no cache, memory or query masks.");
  if (memory == nullptr) return;
  const auto fits = [&](const Tensor& own) {
    return own.rank() == 2 && own.shape() == Shape{memory->layers[0].extent(0), config_.width};
  };
  if (memory->most_tokens < 0) fail("model: a memory cannot keep {} tokens.", memory->most_tokens);
  if (!memory->layers.empty() &&
      (std::ssize(memory->layers) != config_.layers || !std::ranges::all_of(memory->layers, fits)))
    fail("model: a memory must be [tokens, {}] for each of {} layers.", config_.width, config_.layers);
}

void BatchLayout::add(const Sequence& sequence) {
  check(sequence);
  const KvCache* cache = sequence.cache;
  const std::vector<Mask>& masks = sequence.masks.empty() ? config_.masks : sequence.masks;
  const int64_t count = std::ssize(sequence.tokens);
  const bool has_prefix = cache != nullptr && cache->has_started();
  Span span{.sequence = &sequence,
            .first_row = std::ssize(tokens),
            .prefix_rows = has_prefix ? 0 : config_.prefix_tokens};
  span.rows = span.prefix_rows + count;
  if (sequence.memory != nullptr && !sequence.memory->layers.empty())
    span.memory_rows = sequence.memory->layers[0].extent(0);
  for (int64_t position = -span.prefix_rows; position < 0; ++position) {
    tokens.push_back(-1);
    positions.push_back(position);
  }
  add_tokens(sequence, masks[0]);
  segments.resize(tokens.size() - sequence.segments.size());
  segments.insert(segments.end(), sequence.segments.begin(), sequence.segments.end());
  has_segments = has_segments || !sequence.segments.empty();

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
    const Mask& mask = masks[layer % masks.size()];
    span.plans.push_back(plan_rows(span, layer, mask));
    const std::vector<Mask>& queries = sequence.query_masks;
    const bool takes_all_rows = !has_queries && (is_whole || layer + 1 < config_.layers);
    span.output_plans.push_back(
        takes_all_rows
            ? span.plans.back()
            : plan_outputs(span, layer, has_queries ? queries[layer % queries.size()] : mask, from_end));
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

std::pair<Mask, int64_t> BatchLayout::over_keys(const Span& span, int64_t layer, const Mask& mask) const {
  const KvCache* cache = span.sequence->cache;
  const int64_t cached = cached_tokens(*span.sequence);
  const int64_t length = cached + std::ssize(span.sequence->tokens);
  const int64_t held = cache == nullptr ? length : length - cached + key_count(cache->held(layer));
  Mask whole = mask;
  if (held < length && length > cached) {
    std::vector<KeyRange> ranges(cache->held(layer).begin(), cache->held(layer).end());
    append_keys(ranges, {cached, length});
    whole = masks::on_held(mask, std::move(ranges));
  }
  const int64_t before = config_.prefix_tokens + span.memory_rows;
  if (before > 0) whole = masks::placed(whole, before, held) | (masks::prefix(before) & masks::causal());
  return {whole, before + held};
}

BatchLayout::PlanKey BatchLayout::plan_key(const Span& span, int64_t layer, const Mask& mask) {
  const KvCache* cache = span.sequence->cache;
  return {&mask.node(), cache, span.rows, cache == nullptr ? span.memory_rows : cache->entries(layer)};
}

std::shared_ptr<const Plan> BatchLayout::plan_rows(const Span& span, int64_t layer, const Mask& mask) {
  const KvCache* cache = span.sequence->cache;
  std::shared_ptr<const Plan>& plan = plans_[plan_key(span, layer, mask)];
  if (plan) return plan;
  if (cache != nullptr)
    check_cache_is_exact(*cache, mask, cache->length() + std::ssize(span.sequence->tokens));
  const auto [whole, keys] = over_keys(span, layer, mask);
  return plan = std::make_shared<const Plan>(whole, Extent{span.rows, keys, 1, config_.heads});
}

std::shared_ptr<const Plan> BatchLayout::plan_outputs(const Span& span, int64_t layer, const Mask& mask,
                                                      std::vector<int64_t> from_end) {
  std::shared_ptr<const Plan>& plan = output_plans_[{plan_key(span, layer, mask), from_end}];
  if (plan) return plan;
  const auto [whole, keys] = over_keys(span, layer, mask);
  for (int64_t& index : from_end) index += keys;
  return plan = std::make_shared<const Plan>(
             whole, Extent{std::ssize(from_end), keys, 1, config_.heads, {}, from_end});
}

}  // namespace grille

#include "model/forward/batch_layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "offered/core/fail.h"
#include "offered/mask/placement.h"

namespace grille {

BatchLayout::BatchLayout(const Architecture& model, std::span<const Sequence> batch)
    : model_(model), config_(model.config) {
  spans.reserve(batch.size());
  has_queries = !batch.empty() && !batch[0].query_masks.empty();
  for (const Sequence& sequence : batch) add(sequence);
}

void BatchLayout::check(const Sequence& sequence) const {
  const KvCache* cache = sequence.cache;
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
  if (cache != nullptr && (has_queries || memory != nullptr))
    fail("model: neither a memory nor a query stream goes with a cache.");
}

void BatchLayout::add(const Sequence& sequence) {
  check(sequence);
  const std::vector<Mask>& masks = sequence.masks.empty() ? config_.masks : sequence.masks;
  const int64_t count = std::ssize(sequence.tokens);
  Span span{.sequence = &sequence,
            .keys = sequence.cache != nullptr    ? keys_from_cache(model_, *sequence.cache)
                    : sequence.memory != nullptr ? keys_from_memory(model_, *sequence.memory)
                                                 : std::make_unique<KeySource>(),
            .first_row = std::ssize(tokens)};
  span.prefix_rows = span.keys->has_prefix() ? 0 : config_.prefix_tokens;
  span.rows = span.prefix_rows + count;
  span.state_rows = span.keys->state_rows().value_or(0);
  for (int64_t position = -span.prefix_rows; position < 0; ++position) {
    tokens.push_back(-1);
    positions.push_back(position);
  }
  add_tokens(span, masks[0]);
  segments.resize(tokens.size() - sequence.segments.size());  // rows that have none are in segment 0
  segments.insert(segments.end(), sequence.segments.begin(), sequence.segments.end());
  has_segments = has_segments || !sequence.segments.empty();

  span.outputs = sequence.outputs ? std::ssize(*sequence.outputs) : count;
  if (sequence.averages && span.outputs == 0) fail("model: a sequence has no outputs to average.");
  // Layers may hold different numbers of cached keys, but the new tokens are always the last.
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

// A mask such as `documents` numbers the tokens itself, counting from the start of the text.
void BatchLayout::add_tokens(const Span& span, const Mask& first_mask) {
  const Sequence& sequence = *span.sequence;
  const int64_t count = std::ssize(sequence.tokens);
  std::vector<int64_t> own = sequence.positions;
  if (own.empty()) {
    own = first_mask.positions(span.keys->earlier_tokens() + count);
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

// The mask over all the keys that a layer has, and their number. The user's mask knows only the text, so it
// moves past the prefix tokens and the remembered states. Every token sees those, and they see each other
// causally.
std::pair<Mask, int64_t> BatchLayout::over_keys(const Span& span, int64_t layer, const Mask& mask) const {
  auto [whole, held] = span.keys->on_held_tokens(layer, mask, span.rows - span.prefix_rows);
  const int64_t before = config_.prefix_tokens + span.state_rows;
  if (before > 0) whole = masks::placed(whole, before, held) | (masks::prefix(before) & masks::causal());
  return {whole, before + held};
}

BatchLayout::PlanKey BatchLayout::plan_key(const Span& span, int64_t layer, const Mask& mask) {
  const std::vector<int64_t>& depths = span.sequence->depths;
  return {&mask.node(), span.rows, span.keys->plan_key(layer), depths.empty() ? nullptr : depths.data()};
}

// The prefix tokens start every path of a tree.
std::shared_ptr<const Plan> BatchLayout::make_plan(const Span& span, const Mask& mask,
                                                   const Extent& extent) const {
  if (span.sequence->depths.empty()) return std::make_shared<const Plan>(mask, extent);
  std::vector<int64_t> depths(config_.prefix_tokens);
  std::iota(depths.begin(), depths.end(), 0);
  for (const int64_t depth : span.sequence->depths) depths.push_back(config_.prefix_tokens + depth);
  return std::make_shared<const Plan>(mask, extent, depths);
}

// With fewer queries than keys, a plan takes the queries for the last of them.
std::shared_ptr<const Plan> BatchLayout::plan_rows(const Span& span, int64_t layer, const Mask& mask) {
  std::shared_ptr<const Plan>& plan = plans_[plan_key(span, layer, mask)];
  if (plan) return plan;
  span.keys->check_exact(mask, span.rows - span.prefix_rows);
  const auto [whole, keys] = over_keys(span, layer, mask);
  return plan = make_plan(span, whole, {span.rows, keys, 1, config_.heads});
}

// The outputs are scattered, so this plan is told which key each query is.
std::shared_ptr<const Plan> BatchLayout::plan_outputs(const Span& span, int64_t layer, const Mask& mask,
                                                      std::vector<int64_t> from_end) {
  std::shared_ptr<const Plan>& plan = output_plans_[{plan_key(span, layer, mask), from_end}];
  if (plan) return plan;
  const auto [whole, keys] = over_keys(span, layer, mask);
  for (int64_t& index : from_end) index += keys;
  return plan = make_plan(span, whole, {std::ssize(from_end), keys, 1, config_.heads, {}, from_end});
}

}  // namespace grille

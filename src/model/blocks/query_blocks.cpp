#include "model/blocks/query_blocks.h"

#include <algorithm>

#include "grille/core/random.h"
#include "grille/mask/block_plan.h"
#include "offered/mask/placement.h"
#include "offered/mask/rows.h"

namespace grille {
namespace {

// A block's bias takes this many floats for each key and head: twice what a head's keys and values take at
// the usual size of 64.
constexpr int64_t block_queries = 256;

/// From the first key that any head shows to the last. The queries' own lie in it, which gives them
/// positions.
RowRange keys_seen(const Mask& mask, const Extent& extent, int64_t different_heads) {
  const auto [first, last] = std::ranges::minmax(extent.q_index);
  RowRange seen{first, last + 1};
  for (int64_t head = 0; head < different_heads; ++head) {
    masks::for_each_row(mask, extent, 0, head, [&](int64_t, masks::RunSpan runs) {
      if (!runs.empty())
        seen = {std::min<int64_t>(seen.begin, runs.front().begin),
                std::max<int64_t>(seen.end, runs.back().end)};
    });
  }
  return seen;
}

/// Its rows count from the sequence's first.
QueryBlock block_of(const AttentionSpan& whole, RowRange queries) {
  const Extent extent = whole.plan->extent();
  std::vector<int64_t> places;
  for (int64_t row = queries.begin; row < queries.end; ++row) places.push_back(extent.position_of(0, row));
  Extent own{std::ssize(places), extent.keys, 1, extent.heads, {}, places};
  const RowRange keys =
      keys_seen(masks::cropped(whole.plan->mask(), extent, queries.begin, 0), own, planes_of(*whole.plan)[1]);
  for (int64_t& place : places) place -= keys.begin;
  own.keys = keys.end - keys.begin;
  AttentionSpan span{.plan = std::make_shared<Plan>(
                         masks::cropped(whole.plan->mask(), extent, queries.begin, keys.begin), own),
                     .key_rows = own.keys,
                     .dropout = whole.dropout,
                     .seed = fold_in(whole.seed, queries.begin)};
  if (!whole.positions.empty())
    span.positions.assign(whole.positions.begin() + keys.begin, whole.positions.begin() + keys.end);
  return {queries, keys, std::move(span)};
}

}  // namespace

// Whoever asks for all the weights has room for them.
bool is_one_block(const AttentionSpan& span) {
  return span.plan->keys() <= most_keys_in_one_block || !span.weights.empty();
}

void for_each_query_block(const std::vector<AttentionSpan>& spans,
                          const std::function<void(const QueryBlock&)>& visit) {
  int64_t first_query = 0;
  int64_t first_key = 0;
  for (const AttentionSpan& span : spans) {
    const int64_t queries = span.plan->queries();
    const int64_t step = is_one_block(span) ? queries : block_queries;
    for (int64_t row = 0; row < queries; row += step) {
      QueryBlock block = is_one_block(span) ? QueryBlock{{0, queries}, {0, span.key_rows}, span}
                                            : block_of(span, {row, std::min(row + step, queries)});
      block.queries = {first_query + block.queries.begin, first_query + block.queries.end};
      block.keys = {first_key + block.keys.begin, first_key + block.keys.end};
      visit(block);
    }
    first_query += queries;
    first_key += span.key_rows;
  }
}

}  // namespace grille

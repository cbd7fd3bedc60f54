#pragma once

#include <functional>
#include <vector>

#include "grille/ops/ragged_attention.h"
#include "grille/ops/rowwise.h"

namespace grille {

/// Consecutive queries of one sequence, with the stretch of its keys that they see.
struct QueryBlock {
  // Rows of the whole batch.
  RowRange queries;
  RowRange keys;
  AttentionSpan span;
};

constexpr int64_t most_keys_in_one_block = 1024;

/// Whether a dense bias over the pairs of this sequence is small enough to be kept whole.
bool is_one_block(const AttentionSpan& span);

/// Plans the blocks one at a time, and calls `visit` with each.
void for_each_query_block(const std::vector<AttentionSpan>& spans,
                          const std::function<void(const QueryBlock&)>& visit);

}  // namespace grille

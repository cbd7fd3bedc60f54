#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "grille/ops/tape.h"

namespace grille {

/// For each pair of one sequence, the row of a table that its query is multiplied with.
struct PairRows {
  int64_t queries = 0;
  int64_t keys = 0;
  std::vector<int32_t> rows;  // [queries, keys]
};

/// Adds scale * q[i, h] . table[rows[i, j], h] to `scores`, in place. That is one row, with [heads, queries,
/// keys] for each sequence in turn, as `attend` takes its bias. A row of `q` or `table` holds its heads side
/// by side.
void add_pair_scores(Tape& tape, const Value& scores, const Value& q, const Value& table, int64_t heads,
                     float scale, const std::shared_ptr<const std::vector<PairRows>>& sequences);

}  // namespace grille

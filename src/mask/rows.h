#pragma once

#include "grille/core/threads.h"
#include "mask/node.h"

namespace grille::masks {

/// Calls `visit(row, runs)` for each query of one head and batch row, with the keys that it sees. The mask
/// must have been checked against the extent.
template <class Visit>
void for_each_row(const Mask& mask, const Extent& extent, int64_t batch_row, int64_t head, Visit visit) {
  const std::unique_ptr<Rule> rule = mask.node().bind({batch_row, head, extent.queries, extent.keys});
  Runs runs;
  for (int64_t row = 0; row < extent.queries; ++row) {
    rule->select_between({extent.position_of(batch_row, row), row}, 0, extent.keys, runs);
    if (row % 256 == 255) poll_interrupt();
    visit(row, RunSpan(runs));
  }
}

}  // namespace grille::masks

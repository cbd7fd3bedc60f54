#pragma once

#include <functional>

#include "grille/mask/mask.h"
#include "offered/mask/runs.h"

namespace grille::masks {

/// Calls `visit(row, runs)` for each query of one head and batch row, with the keys that it sees. The mask
/// must have been checked against the extent.
void for_each_row(const Mask& mask, const Extent& extent, int64_t batch_row, int64_t head,
                  const std::function<void(int64_t, RunSpan)>& visit);

}  // namespace grille::masks

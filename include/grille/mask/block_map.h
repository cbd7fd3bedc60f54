#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// A mask cut into square blocks, in the caller's order of tokens: what block-sparse GPU kernels take.
struct BlockMap {
  static constexpr int32_t hidden = 0;
  static constexpr int32_t visible = 1;

  /// [batch, heads, block rows, block columns]. Batch and heads are 1 where the mask treats them alike.
  Shape shape;
  /// For each block, an index into `patterns`. A block that overhangs the extent is never `visible`.
  std::vector<int32_t> kinds;
  /// [count, size, size]: each distinct block once, `hidden` and `visible` first.
  BoolArray patterns;
};

/// Works from the runs of visible keys, so only the blocks that are partly visible cost a step for each pair.
BlockMap map_blocks(const Mask& mask, const Extent& extent, int64_t size);

}  // namespace grille

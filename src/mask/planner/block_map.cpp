#include "grille/mask/block_map.h"

#include "grille/mask/block_plan.h"

namespace grille {

BlockMap map_blocks(const Mask& mask, const Extent& extent, int64_t size) {
  const Plan plan(mask, extent, Plan::Order::kept);
  BlockGrid grid = block_grid(plan, size);
  const std::vector<uint32_t> bits = paint_blocks(plan, grid);
  const int64_t words = grid.words_per_key();
  BoolArray patterns{{std::ssize(bits) / (size * words), size, size}, {}};
  patterns.values.reserve(element_count(patterns.shape));
  for (int64_t block = 0; block < patterns.shape[0]; ++block) {
    for (int64_t row = 0; row < size; ++row) {
      for (int64_t key = 0; key < size; ++key)
        patterns.values.push_back(bits[(block * size + key) * words + row / 32] >> (row % 32) & 1);
    }
  }
  return {std::move(grid.shape), std::move(grid.kinds), std::move(patterns)};
}

}  // namespace grille

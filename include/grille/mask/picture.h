#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// One head of one batch row, scaled down so that a cell stands for a square of pairs.
struct MaskPicture {
  int64_t batch_row = 0;
  int64_t head = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t cell_side = 1;  // positions along one side of a cell
  int64_t rows = 0;
  int64_t columns = 0;
  /// [rows, columns]: the visible share of each cell. Exactly 0 or 1 only when none or all are visible.
  std::vector<float> shares;
};

/// A picture for each batch row and head of `extent`, at most `most_cells` wide and high.
std::vector<MaskPicture> picture_mask(const Mask& mask, const Extent& extent, int64_t most_cells);

}  // namespace grille

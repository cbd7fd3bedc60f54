#include "grille/mask/picture.h"

#include <cmath>

#include "offered/core/fail.h"
#include "offered/core/numbers.h"
#include "offered/mask/rows.h"

namespace grille {
namespace {

MaskPicture picture_one(const Mask& mask, const Extent& extent, MaskPicture picture) {
  const int64_t side = picture.cell_side;
  // Differences between neighbouring cells' counts, so that a long run costs no more than a short one.
  const int64_t stride = picture.columns + 2;
  std::vector<int64_t> steps(picture.rows * stride);
  masks::for_each_row(mask, extent, picture.batch_row, picture.head, [&](int64_t row, masks::RunSpan runs) {
    int64_t* own = &steps[row / side * stride];
    const auto from_key_on = [&](int64_t key, int64_t sign) {
      own[key / side] += sign * (side - key % side);
      own[key / side + 1] += sign * (key % side);
    };
    for (const masks::Run& run : runs) {
      from_key_on(run.begin, 1);
      from_key_on(run.end, -1);
    }
  });
  for (int64_t row = 0; row < picture.rows; ++row) {
    int64_t count = 0;
    for (int64_t column = 0; column < picture.columns; ++column) {
      count += steps[row * stride + column];
      const int64_t pairs =
          std::min(side, extent.queries - row * side) * std::min(side, extent.keys - column * side);
      const auto fraction = static_cast<float>(static_cast<double>(count) / static_cast<double>(pairs));
      picture.shares.push_back(count == pairs ? 1 : std::min(fraction, std::nextafter(1.0F, 0.0F)));
    }
  }
  return picture;
}

}  // namespace

std::vector<MaskPicture> picture_mask(const Mask& mask, const Extent& extent, int64_t most_cells) {
  mask.check(extent);
  if (most_cells < 1) fail("picture: it needs at least one cell, not {}.", most_cells);

  const int64_t side = std::max<int64_t>(1, divide_up(std::max(extent.queries, extent.keys), most_cells));
  std::vector<MaskPicture> pictures;
  for (int64_t batch_row = 0; batch_row < extent.batch; ++batch_row) {
    for (int64_t head = 0; head < extent.heads; ++head) {
      pictures.push_back(picture_one(mask, extent,
                                     {.batch_row = batch_row,
                                      .head = head,
                                      .queries = extent.queries,
                                      .keys = extent.keys,
                                      .cell_side = side,
                                      .rows = divide_up(extent.queries, side),
                                      .columns = divide_up(extent.keys, side)}));
    }
  }
  return pictures;
}

}  // namespace grille

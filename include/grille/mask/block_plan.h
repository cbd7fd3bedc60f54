#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "grille/mask/plan.h"

/// A plan in the forms that block-sparse GPU kernels take. Queries and keys are counted in slots, and every
/// array starts with the axes of `planes_of`.
namespace grille {

/// [batch, heads], each at most 1 where the mask treats them alike.
Shape planes_of(const Plan& plan);

/// The token at each slot.
struct SlotOrder {
  std::vector<int32_t> query_at;  // [planes, queries]
  std::vector<int32_t> key_at;    // [planes, keys]
};

SlotOrder slot_order(const Plan& plan);

/// The shortest range [begin, end) that holds all that a query sees, or all that see a key.
struct Spans {
  std::vector<int32_t> of_queries;  // [planes, 2, queries]: the begins, then the ends
  std::vector<int32_t> of_keys;     // [planes, 2, keys]
};

/// The spans, if a pair is visible exactly when each of the two lies in the other's span. That holds under
/// windows, prefixes, documents, padding and trees, and describes them in four numbers for each token.
std::optional<Spans> exact_spans(const Plan& plan);

/// The pairs, cut into square blocks.
struct BlockGrid {
  static constexpr int32_t hidden = 0;
  static constexpr int32_t visible = 1;  // never said of a block that overhangs the extent
  static constexpr int32_t partial = 2;

  int64_t size = 0;
  Shape shape;  // [planes, block rows, block columns]
  std::vector<int32_t> kinds;

  int64_t words_per_key() const { return (size + 31) / 32; }
};

BlockGrid block_grid(const Plan& plan, int64_t size);

/// Each distinct block once, `hidden` and `visible` first: [count, size, words_per_key], with a bit for each
/// row. Every `partial` in the grid becomes the index of its block.
std::vector<uint32_t> paint_blocks(const Plan& plan, BlockGrid& grid);

}  // namespace grille

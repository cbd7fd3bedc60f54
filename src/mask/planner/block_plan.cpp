#include "grille/mask/block_plan.h"

#include <bit>
#include <numeric>
#include <unordered_map>

#include "grille/core/threads.h"
#include "mask/node.h"
#include "mask/planner/planes.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille {
namespace {

/// The part of a segment that lies in one block.
struct BlockPiece {
  const Pattern& pattern;
  const Pattern::Tile& tile;
  const Pattern::Segment& segment;
  int64_t first_row;
  int64_t rows;
  int64_t column = 0;
  int64_t begin = 0;
  int64_t end = 0;

  /// Bit r says that row `first_row` + r sees the key.
  uint32_t bits(int64_t key) const {
    return masks::rows_seeing(pattern, tile, segment, key) >> (first_row - tile.first_row) &
           masks::low_bits(rows);
  }

  int64_t pairs() const {
    if (segment.first_word < 0) return rows * (end - begin);
    int64_t count = 0;
    for (int64_t key = begin; key < end; ++key) count += std::popcount(bits(key));
    return count;
  }
};

/// Calls `visit(piece)` for the pieces of each row of blocks, and then `close(block_row)`.
template <class Visit, class Close>
void for_each_piece(const Pattern& pattern, int64_t queries, int64_t size, Visit visit, Close close) {
  for (const Pattern::Tile& tile : pattern.tiles) {
    for (int64_t row = tile.first_row; row < tile.first_row + tile.rows;) {
      const int64_t end_row = std::min<int64_t>(tile.first_row + tile.rows, round_up(row + 1, size));
      for (const Pattern::Segment& segment : pattern.segments_of(tile)) {
        BlockPiece piece{pattern, tile, segment, row, end_row - row, segment.begin / size, segment.begin};
        for (; piece.begin < segment.end; piece.begin = piece.end, ++piece.column) {
          piece.end = std::min<int64_t>(segment.end, (piece.column + 1) * size);
          visit(piece);
        }
      }
      if (end_row % size == 0 || end_row == queries) {
        close(row / size);
        poll_interrupt();
      }
      row = end_row;
    }
  }
}

/// Keeps each distinct block once.
class BlockStore {
 public:
  int32_t index_of(std::span<const uint32_t> block) {
    const auto [entry, is_new] =
        known_.try_emplace(std::string(reinterpret_cast<const char*>(block.data()), block.size_bytes()),
                           static_cast<int32_t>(known_.size()));
    if (is_new) words_.insert(words_.end(), block.begin(), block.end());
    return entry->second;
  }

  std::vector<uint32_t> take() { return std::move(words_); }

 private:
  std::unordered_map<std::string, int32_t> known_;
  std::vector<uint32_t> words_;
};

void append_order(const std::vector<int32_t>& token_at, int64_t tokens, std::vector<int32_t>& out) {
  out.resize(out.size() + tokens);
  const std::span<int32_t> own = std::span(out).last(tokens);
  std::iota(own.begin(), own.end(), 0);
  std::ranges::copy(token_at, own.begin());
}

}  // namespace

Shape planes_of(const Plan& plan) {
  const masks::Traits& traits = plan.mask().node().traits();
  const auto count = [](bool varies, int64_t all) { return varies ? all : std::min<int64_t>(all, 1); };
  return {count(traits.varies_by_batch || !plan.extent().q_index.empty(), plan.batch()),
          count(traits.varies_by_head, plan.heads())};
}

SlotOrder slot_order(const Plan& plan) {
  SlotOrder order;
  for (const Pattern* pattern : masks::patterns_of(plan)) {
    append_order(pattern->query_at, plan.queries(), order.query_at);
    append_order(pattern->key_at, plan.keys(), order.key_at);
  }
  return order;
}

BlockGrid block_grid(const Plan& plan, int64_t size) {
  if (size < 1 || size > 4096) fail("blocks: the block size must be from 1 to 4096, not {}.", size);
  const Shape planes = planes_of(plan);
  BlockGrid grid{size, {planes[0], planes[1], divide_up(plan.queries(), size), divide_up(plan.keys(), size)}};
  grid.kinds.reserve(element_count(grid.shape));
  std::vector<int64_t> pairs(grid.shape[3]);
  for (const Pattern* pattern : masks::patterns_of(plan)) {
    for_each_piece(
        *pattern, plan.queries(), size,
        [&](const BlockPiece& piece) { pairs[piece.column] += piece.pairs(); },
        [&](int64_t /*block_row*/) {
          for (int64_t& count : pairs) {
            const int32_t shown = count == size * size ? BlockGrid::visible : BlockGrid::partial;
            grid.kinds.push_back(count == 0 ? BlockGrid::hidden : shown);
            count = 0;
          }
        });
  }
  return grid;
}

std::vector<uint32_t> paint_blocks(const Plan& plan, BlockGrid& grid) {
  const int64_t size = grid.size;
  const int64_t columns = grid.shape[3];
  const int64_t words = grid.words_per_key();
  BlockStore store;
  std::vector<uint32_t> block(size * words);
  store.index_of(block);
  for (int64_t word = 0; word < size * words; ++word)
    block[word] = masks::low_bits(std::min<int64_t>(32, size - word % words * 32));
  store.index_of(block);

  std::vector<uint32_t> strip(columns * size * words);  // one row of blocks
  std::span<int32_t> kinds = grid.kinds;                // from that row on
  const auto paint = [&](const BlockPiece& piece) {
    if (kinds[piece.column] != BlockGrid::partial) return;
    const int64_t row = piece.first_row % size;
    for (int64_t key = piece.begin; key < piece.end; ++key) {
      const uint64_t bits = uint64_t{piece.bits(key)} << (row % 32);
      strip[key * words + row / 32] |= static_cast<uint32_t>(bits);
      if (bits >> 32 != 0) strip[key * words + row / 32 + 1] |= static_cast<uint32_t>(bits >> 32);
    }
  };
  const auto close = [&](int64_t /*block_row*/) {
    for (int64_t column = 0; column < columns; ++column) {
      if (kinds[column] != BlockGrid::partial) continue;
      const std::span<uint32_t> painted = std::span(strip).subspan(column * size * words, size * words);
      kinds[column] = store.index_of(painted);
      std::ranges::fill(painted, 0);
    }
    kinds = kinds.subspan(columns);
  };
  for (const Pattern* pattern : masks::patterns_of(plan))
    for_each_piece(*pattern, plan.queries(), size, paint, close);
  return store.take();
}

}  // namespace grille

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "grille/mask/mask.h"

namespace grille {

/// The work that a mask asks of one head of one batch row: tiles of queries, each with the keys that any
/// of its rows sees. Rows and keys are counted in slots, the places they take after reordering.
struct Pattern {
  static constexpr int tile_rows = 32;
  static constexpr int chunk_depths = 96;

  /// Consecutive key slots.
  struct Segment {
    int32_t begin = 0;
    int32_t end = 0;
    int64_t first_word = -1;  // where its keys' words start in `row_bits`; -1 when every row sees them all
  };

  struct Tile {
    int32_t first_row = 0;
    int32_t rows = 0;  // at most tile_rows
    int64_t first_segment = 0;
    int64_t end_segment = 0;
  };

  std::vector<Tile> tiles;  // they cover every query once, in order
  std::vector<Segment> segments;
  std::vector<uint32_t> row_bits;  // one word for a key: bit r says that the tile's row r sees it

  std::vector<int32_t> query_at;  // slot -> query row; empty when nothing moved
  std::vector<int32_t> key_at;    // slot -> key; likewise

  int64_t visible = 0;   // pairs that the mask shows
  int64_t computed = 0;  // pairs in the tiles

  /// In a plan by depths, for each segment: its keys' depth / chunk_depths. Keys that agree in this are
  /// summed together, and no others.
  std::vector<int32_t> chunk_of = {};

  std::span<const Segment> segments_of(const Tile& tile) const {
    return std::span(segments).subspan(tile.first_segment, tile.end_segment - tile.first_segment);
  }
};

/// A mask made ready for one extent, in time and memory that follow its runs of visible keys. One plan
/// serves every layer, and heads and batch rows that the mask treats alike share a pattern.
class Plan {
 public:
  /// Whether tokens may change places to bring the visible pairs together.
  enum class Order { best, kept };

  Plan(const Mask& mask, const Extent& extent) : Plan(mask, extent, Order::best) {}
  Plan(const Mask& mask, const Extent& extent, Order order);
  /// For keys that are a tree laid out depth first, with these depths, and a mask that shows a query only its
  /// own path. A row then has the same bits in any tree that holds its path.
  Plan(const Mask& mask, const Extent& extent, std::span<const int64_t> depths)
      : Plan(mask, extent, Order::kept, depths) {}

  const Pattern& pattern(int64_t batch_row, int64_t head) const {
    return patterns_[pattern_of_[batch_row * heads_ + head]];
  }

  const Mask& mask() const { return mask_; }
  Extent extent() const { return {queries_, keys_, batch_, heads_, q_offset_, q_index_}; }
  int64_t queries() const { return queries_; }
  int64_t keys() const { return keys_; }
  int64_t batch() const { return batch_; }
  int64_t heads() const { return heads_; }

  /// Pairs, summed over batch rows and heads.
  int64_t visible() const;
  int64_t computed() const;
  bool reorders() const;

 private:
  Plan(const Mask& mask, const Extent& extent, Order order, std::span<const int64_t> depths);

  Mask mask_;
  int64_t queries_;
  int64_t keys_;
  int64_t batch_;
  int64_t heads_;
  std::optional<int64_t> q_offset_;
  std::vector<int64_t> q_index_;
  std::vector<Pattern> patterns_;
  std::vector<int32_t> pattern_of_;  // [batch, heads]
};

}  // namespace grille

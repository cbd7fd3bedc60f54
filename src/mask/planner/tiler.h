#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/plan.h"
#include "offered/mask/runs.h"

namespace grille::masks {

/// Packs rows of runs into the tiles of a pattern.
class Tiler {
 public:
  /// With the `depths` of a tree, a tile holds rows of one chain, and a segment keys of one chunk of depths.
  Tiler(int64_t keys, std::span<const int64_t> depths);

  void add_row(int64_t position, RunSpan runs);
  /// Gives the pattern of the rows so far, and starts an empty one.
  Pattern finish();

 private:
  bool starts_new_tile(RunSpan runs) const;
  void close_tile();
  void add_keys(int32_t begin, int32_t end, uint32_t rows_that_see);
  void add_by_chunks(int32_t begin, int32_t end, uint32_t rows_that_see);

  Pattern pattern_;
  Pattern::Tile tile_;
  Run hull_;                       // from the first to the last key that the open tile sees
  std::vector<uint32_t> toggles_;  // for each key, the rows whose runs begin or end there
  std::vector<int32_t> edges_;     // the keys where some do
  std::span<const int64_t> depths_;
  std::vector<int32_t> chain_of_;  // for each key
  int32_t chain_ = 0;              // of the open tile
  int64_t first_open_ = 0;         // segments before this one take no more keys
};

}  // namespace grille::masks

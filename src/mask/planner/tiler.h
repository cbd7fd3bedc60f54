#pragma once

#include <cstdint>
#include <vector>

#include "grille/mask/plan.h"
#include "offered/mask/runs.h"

namespace grille::masks {

/// Packs rows of runs into the tiles of a pattern.
class Tiler {
 public:
  explicit Tiler(int64_t keys) : toggles_(keys + 1) {}

  void add_row(RunSpan runs);
  /// Gives the pattern of the rows so far, and starts an empty one.
  Pattern finish();

 private:
  bool starts_new_tile(RunSpan runs) const;
  void close_tile();
  void add_keys(int32_t begin, int32_t end, uint32_t rows_that_see);

  Pattern pattern_;
  Pattern::Tile tile_;
  Run hull_;                       // from the first to the last key that the open tile sees
  std::vector<uint32_t> toggles_;  // for each key, the rows whose runs begin or end there
  std::vector<int32_t> edges_;     // the keys where some do
};

}  // namespace grille::masks

#include "grille/mask/block_map.h"

#include <unordered_map>

#include "core/fail.h"
#include "core/numbers.h"
#include "mask/rows.h"

namespace grille {
namespace {

/// Takes a mask's rows in order, and adds a row of blocks to the map each time it has `size` of them.
class BlockRows {
 public:
  BlockRows(BlockMap& map, int64_t size) : map_(map), size_(size), rows_(size) {
    kind_of(std::string(size * size, 0));
    kind_of(std::string(size * size, 1));
  }

  void add(int64_t row, masks::RunSpan runs, bool is_last) {
    rows_[row % size_].assign(runs.begin(), runs.end());
    if (is_last || row % size_ == size_ - 1) close(row % size_ + 1);
  }

 private:
  int32_t kind_of(const std::string& pattern) {
    const auto [entry, is_new] = known_.try_emplace(pattern, static_cast<int32_t>(known_.size()));
    if (is_new) {
      map_.patterns.values.insert(map_.patterns.values.end(), pattern.begin(), pattern.end());
      map_.patterns.shape = {std::ssize(known_), size_, size_};
    }
    return entry->second;
  }

  void close(int64_t rows) {
    const int64_t columns = map_.shape[3];
    // As differences between neighbours: how many runs touch each block, and how many cover its width.
    std::vector<int64_t> touching(columns + 1);
    std::vector<int64_t> covering(columns + 1);
    for (const masks::Runs& runs : std::span(rows_).first(rows)) {
      for (const masks::Run& run : runs) {
        ++touching[run.begin / size_];
        --touching[divide_up(run.end, size_)];
        const int64_t first_whole = divide_up(run.begin, size_);
        ++covering[first_whole];
        --covering[std::max(first_whole, run.end / size_)];
      }
    }
    for (int64_t column = 0, touched = 0, covered = 0; column < columns; ++column) {
      touched += touching[column];
      covered += covering[column];
      map_.kinds.push_back(touched == 0       ? BlockMap::hidden
                           : covered == size_ ? BlockMap::visible
                                              : paint(rows, column));
    }
  }

  int32_t paint(int64_t rows, int64_t column) {
    std::string pattern(size_ * size_, 0);
    const auto left = static_cast<int32_t>(column * size_);
    const masks::Run block{left, static_cast<int32_t>(left + size_)};
    for (int64_t row = 0; row < rows; ++row) {
      masks::intersect(rows_[row], {&block, 1}, inside_);
      for (const masks::Run& run : inside_)
        std::fill_n(&pattern[row * size_ + run.begin - left], run.end - run.begin, 1);
    }
    return kind_of(pattern);
  }

  BlockMap& map_;
  int64_t size_;
  std::vector<masks::Runs> rows_;
  masks::Runs inside_;
  std::unordered_map<std::string, int32_t> known_;
};

}  // namespace

BlockMap map_blocks(const Mask& mask, const Extent& extent, int64_t size) {
  mask.check(extent);
  if (size < 1 || size > 4096) fail("blocks: the block size must be from 1 to 4096, not {}.", size);
  const masks::Traits& traits = mask.node().traits();
  BlockMap map{.shape = {traits.varies_by_batch || !extent.q_index.empty() ? extent.batch : 1,
                         traits.varies_by_head ? extent.heads : 1, divide_up(extent.queries, size),
                         divide_up(extent.keys, size)}};
  map.kinds.reserve(element_count(map.shape));
  BlockRows rows(map, size);
  for (int64_t plane = 0; plane < map.shape[0] * map.shape[1]; ++plane) {
    masks::for_each_row(
        mask, extent, plane / map.shape[1], plane % map.shape[1],
        [&](int64_t row, masks::RunSpan runs) { rows.add(row, runs, row + 1 == extent.queries); });
  }
  return map;
}

}  // namespace grille

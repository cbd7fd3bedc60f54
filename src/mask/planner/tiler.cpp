#include "mask/planner/tiler.h"

#include <utility>

namespace grille::masks {
namespace {

// A segment takes as much memory as four words, so shorter stretches join the words beside them.
constexpr int32_t shortest_segment = 8;

}  // namespace

// A row that shares no key with the tile, such as a document's first, starts its own: joining would make
// each side compute the other's keys. Short documents still share tiles, or most lanes would idle.
bool Tiler::starts_new_tile(RunSpan runs) const {
  if (tile_.rows == Pattern::tile_rows) return true;
  if (tile_.rows == 0 || runs.empty()) return false;
  return edges_.empty() || (runs.front().begin >= hull_.end && hull_.end - hull_.begin >= Pattern::tile_rows);
}

void Tiler::add_row(RunSpan runs) {
  if (starts_new_tile(runs)) close_tile();
  const uint32_t row = uint32_t{1} << tile_.rows++;
  if (runs.empty()) return;
  const Run own{runs.front().begin, runs.back().end};
  hull_ = edges_.empty() ? own : Run{std::min(hull_.begin, own.begin), std::max(hull_.end, own.end)};
  for (const Run& run : runs) {
    pattern_.visible += run.end - run.begin;
    for (const int32_t edge : {run.begin, run.end}) {
      if (toggles_[edge] == 0) edges_.push_back(edge);
      toggles_[edge] |= row;
    }
  }
}

void Tiler::close_tile() {
  if (std::ssize(edges_) * 8 > hull_.end - hull_.begin && !edges_.empty()) {
    edges_.clear();  // dense enough that a scan beats a sort
    for (int32_t key = hull_.begin; key <= hull_.end; ++key) {
      if (toggles_[key] != 0) edges_.push_back(key);
    }
  } else {
    std::ranges::sort(edges_);
  }
  tile_.first_segment = std::ssize(pattern_.segments);
  uint32_t rows_that_see = 0;
  for (size_t index = 0; index < edges_.size(); ++index) {
    rows_that_see ^= std::exchange(toggles_[edges_[index]], 0);
    if (rows_that_see != 0) add_keys(edges_[index], edges_[index + 1], rows_that_see);
  }
  edges_.clear();
  tile_.end_segment = std::ssize(pattern_.segments);
  pattern_.tiles.push_back(tile_);
  tile_ = {.first_row = tile_.first_row + tile_.rows};
}

void Tiler::add_keys(int32_t begin, int32_t end, uint32_t rows_that_see) {
  pattern_.computed += int64_t{tile_.rows} * (end - begin);
  std::vector<Pattern::Segment>& segments = pattern_.segments;
  std::vector<uint32_t>& words = pattern_.row_bits;
  const uint32_t every_row = ~uint32_t{0} >> (Pattern::tile_rows - tile_.rows);
  if (rows_that_see == every_row && end - begin >= shortest_segment) {
    segments.push_back({begin, end});
    return;
  }
  if (std::ssize(segments) == tile_.first_segment || segments.back().first_word < 0 ||
      begin - segments.back().end >= shortest_segment) {
    segments.push_back({begin, begin, std::ssize(words)});
  }
  for (int32_t key = segments.back().end; key < end; ++key) words.push_back(key < begin ? 0 : rows_that_see);
  segments.back().end = end;
}

Pattern Tiler::finish() {
  if (tile_.rows > 0) close_tile();
  tile_ = {};
  return std::exchange(pattern_, {});
}

}  // namespace grille::masks

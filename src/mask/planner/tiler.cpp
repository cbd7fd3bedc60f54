#include "mask/planner/tiler.h"

#include <utility>

#include "mask/planner/planes.h"

namespace grille::masks {
namespace {

// A segment takes as much memory as four words, so shorter stretches join the words beside them.
constexpr int32_t shortest_segment = 8;

}  // namespace

Tiler::Tiler(int64_t keys, std::span<const int64_t> depths)
    : toggles_(keys + 1), depths_(depths), chain_of_(depths.size()) {
  for (size_t key = 1; key < depths.size(); ++key)
    chain_of_[key] = chain_of_[key - 1] + (depths[key] == depths[key - 1] + 1 ? 0 : 1);
}

// A row that shares no key with the tile, such as a document's first, starts its own: joining would make
// each side compute the other's keys. Short documents still share tiles, or most lanes would idle.
bool Tiler::starts_new_tile(RunSpan runs) const {
  if (tile_.rows == Pattern::tile_rows) return true;
  if (tile_.rows == 0 || runs.empty()) return false;
  return edges_.empty() || (runs.front().begin >= hull_.end && hull_.end - hull_.begin >= Pattern::tile_rows);
}

void Tiler::add_row(int64_t position, RunSpan runs) {
  const int32_t chain = position >= 0 && position < std::ssize(chain_of_) ? chain_of_[position] : -1;
  if (starts_new_tile(runs) || (tile_.rows > 0 && chain != chain_)) close_tile();
  chain_ = chain;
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
  first_open_ = tile_.first_segment = std::ssize(pattern_.segments);
  uint32_t rows_that_see = 0;
  for (size_t index = 0; index < edges_.size(); ++index) {
    rows_that_see ^= std::exchange(toggles_[edges_[index]], 0);
    if (rows_that_see != 0) add_by_chunks(edges_[index], edges_[index + 1], rows_that_see);
  }
  edges_.clear();
  tile_.end_segment = std::ssize(pattern_.segments);
  pattern_.tiles.push_back(tile_);
  tile_ = {.first_row = tile_.first_row + tile_.rows};
}

void Tiler::add_by_chunks(int32_t begin, int32_t end, uint32_t rows_that_see) {
  if (depths_.empty()) return add_keys(begin, end, rows_that_see);
  std::vector<int32_t>& chunk_of = pattern_.chunk_of;
  for (int32_t stop = begin; begin < end; begin = stop) {
    const auto chunk_at = [&](int32_t key) {
      return static_cast<int32_t>(depths_[key] / Pattern::chunk_depths);
    };
    const int32_t chunk = chunk_at(begin);
    while (stop < end && chunk_at(stop) == chunk) ++stop;
    if (!chunk_of.empty() && chunk_of.back() != chunk) first_open_ = std::ssize(chunk_of);
    add_keys(begin, stop, rows_that_see);
    chunk_of.resize(pattern_.segments.size(), chunk);
  }
}

void Tiler::add_keys(int32_t begin, int32_t end, uint32_t rows_that_see) {
  pattern_.computed += int64_t{tile_.rows} * (end - begin);
  std::vector<Pattern::Segment>& segments = pattern_.segments;
  std::vector<uint32_t>& words = pattern_.row_bits;
  if (rows_that_see == low_bits(tile_.rows) && end - begin >= shortest_segment) {
    segments.push_back({begin, end});
    return;
  }
  if (std::ssize(segments) == first_open_ || segments.back().first_word < 0 ||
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

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <thread>
#include <vector>

#include "offered/core/numbers.h"
#include "offered/kernels/attention.h"

namespace grille::kernels {

/// How the backward pass is shared among threads. A task is one block of one group's keys, so it alone writes
/// their gradients. What several blocks add to, they add to in turns, in the order of the blocks: that fixes
/// the bits without a copy for each thread. Tasks start in that order too, so a wait always ends.
class Schedule {
 public:
  /// Tiles [begin, end) hold all that see a block.
  struct Tiles {
    int64_t begin = INT64_MAX;
    int64_t end = 0;
  };
  /// How many blocks have had their turn.
  using Turn = std::atomic<int32_t>;

  explicit Schedule(std::span<const GroupGradient> groups) : heads_(std::ssize(groups[0].heads)) {
    const HeadJob& first = groups[0].heads[0].forward;
    // A block's K, V and their gradients take about 600 KB, to stay in L2. Blocks shrink until there are 64
    // tasks, and are a whole number of chunks.
    const int64_t largest = 73728 / (first.k.columns + first.v.columns);
    block_keys_ =
        std::max<int64_t>(std::min(largest, first.k.rows * std::ssize(groups) / 64) / chunk_keys, 1) *
        chunk_keys;
    blocks_ = divide_up(first.k.rows, block_keys_);
    for (const GroupGradient& group : groups) {
      for (const HeadGradient& head : group.heads) {
        turns_.emplace_back(head.forward.pattern->tiles.size() + 1);
        if (!tiles_.contains(head.forward.pattern)) find_tiles(*head.forward.pattern);
      }
    }
  }

  int64_t block_keys() const { return block_keys_; }
  int64_t blocks() const { return blocks_; }
  Tiles tiles(const Pattern& pattern, int64_t block) const { return tiles_.at(&pattern)[block]; }

  Turn& tile_turn(int64_t group, int64_t head, int64_t tile) { return turns_[group * heads_ + head][tile]; }
  Turn& table_turn(int64_t group, int64_t head) { return turns_[group * heads_ + head].back(); }

  /// False if the job was given up meanwhile.
  bool wait(const Turn& turn, int64_t blocks_before) const {
    while (turn.load(std::memory_order_acquire) < blocks_before) {
      if (given_up_) return false;
      std::this_thread::yield();
    }
    return true;
  }
  static void pass(Turn& turn, int64_t block) {
    turn.store(static_cast<int32_t>(block + 1), std::memory_order_release);
  }
  void give_up() { given_up_ = true; }

 private:
  void find_tiles(const Pattern& pattern) {
    std::vector<Tiles>& each = tiles_[&pattern];
    each.resize(blocks_);
    for (int64_t tile = 0; tile < std::ssize(pattern.tiles); ++tile) {
      for (const Pattern::Segment& segment : pattern.segments_of(pattern.tiles[tile])) {
        for (int64_t block = segment.begin / block_keys_; block * block_keys_ < segment.end; ++block) {
          each[block] = {std::min(each[block].begin, tile), tile + 1};
        }
      }
    }
  }

  int64_t heads_;
  int64_t block_keys_ = 0;
  int64_t blocks_ = 0;
  std::map<const Pattern*, std::vector<Tiles>> tiles_;
  std::vector<std::vector<Turn>> turns_;  // for each head: one for each tile, then one for its tables
  std::atomic<bool> given_up_ = false;
};

}  // namespace grille::kernels

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "offered/mask/runs.h"

namespace grille::masks {

/// Finds the slots whose value lies in a range, by binary search in each stretch where values do not fall.
/// Keys sorted by that value make one stretch; shuffled ones make it no better than a scan.
class SlotIndex {
 public:
  explicit SlotIndex(std::vector<int64_t> value_at);

  int64_t stretches() const { return std::ssize(ends_); }
  int64_t stretches_in(RunSpan within) const;

  /// Replaces `out` with the slots of `within` whose value lies in [low, high).
  void select(int64_t low, int64_t high, RunSpan within, Runs& out) const;
  /// The same for values in any of `wanted`.
  void select(RunSpan wanted, RunSpan within, Runs& out) const;

 private:
  template <class Visit>
  void for_each_stretch(RunSpan within, Visit visit) const;
  int32_t first_at_least(int64_t value, Run stretch) const;

  std::vector<int64_t> value_at_;
  std::vector<int32_t> ends_;
};

/// A permutation of a frame's keys. A key's slot is its place in the new order.
class KeyOrder {
 public:
  explicit KeyOrder(std::vector<int32_t> position_at);

  const std::vector<int32_t>& position_at() const { return position_at_; }
  const std::vector<int32_t>& slot_of() const { return slot_of_; }
  /// A range of slots that holds the keys at `positions`, which is not empty. It passes no barrier that they
  /// do not.
  Run slots_around(Run positions) const {
    return {first_slot_from_[positions.begin], last_slot_until_[positions.end - 1] + 1};
  }
  const SlotIndex& by_position() const { return by_position_; }

  /// The order of keys [begin, end), counted from `begin`. No key may have left that range.
  KeyOrder part(int64_t begin, int64_t end) const;

 private:
  std::vector<int32_t> position_at_;
  std::vector<int32_t> slot_of_;
  std::vector<int32_t> first_slot_from_;  // the least slot of any key from this position on
  std::vector<int32_t> last_slot_until_;  // the greatest of any up to it
  SlotIndex by_position_;
};

/// What the nodes of a mask want its keys sorted by. No key crosses a barrier; between barriers the
/// columns decide, first to last, and then the position.
class SortKeys {
 public:
  enum Column { is_pad, step, residue, rank, depth_first, column_count };

  explicit SortKeys(int64_t keys) : keys_(keys) {}

  void add_barrier(int64_t position) { barriers_.push_back(position); }
  /// One value for each key, 0 until set.
  std::vector<int64_t>& column(Column which);

  /// Nothing when no key would move.
  std::optional<KeyOrder> sort();

 private:
  int64_t keys_;
  std::vector<int64_t> barriers_;
  std::array<std::vector<int64_t>, column_count> columns_;
};

}  // namespace grille::masks

#include "mask/planner/key_order.h"

#include <numeric>

namespace grille::masks {

SlotIndex::SlotIndex(std::vector<int64_t> value_at) : value_at_(std::move(value_at)) {
  const auto slots = static_cast<int32_t>(value_at_.size());
  for (int32_t slot = 1; slot <= slots; ++slot) {
    if (slot == slots || value_at_[slot] < value_at_[slot - 1]) ends_.push_back(slot);
  }
}

template <class Visit>
void SlotIndex::for_each_stretch(RunSpan within, Visit visit) const {
  auto end = ends_.begin();
  for (const Run& run : within) {
    if (*end <= run.begin) end = std::upper_bound(end, ends_.end(), run.begin);
    for (int32_t from = run.begin;; from = *end++) {
      visit(Run{from, std::min(*end, run.end)});
      if (*end >= run.end) break;
    }
  }
}

int32_t SlotIndex::first_at_least(int64_t value, Run stretch) const {
  if (value <= value_at_[stretch.begin]) return stretch.begin;
  if (value > value_at_[stretch.end - 1]) return stretch.end;
  const auto first = value_at_.begin();
  return static_cast<int32_t>(std::lower_bound(first + stretch.begin, first + stretch.end, value) - first);
}

int64_t SlotIndex::stretches_in(RunSpan within) const {
  const auto first = std::ranges::upper_bound(ends_, within.front().begin);
  const auto last = std::ranges::lower_bound(ends_, within.back().end);
  return std::min(key_count(within), last - first + std::ssize(within));
}

void SlotIndex::select(int64_t low, int64_t high, RunSpan within, Runs& out) const {
  out.clear();
  for_each_stretch(
      within, [&](Run stretch) { append(out, first_at_least(low, stretch), first_at_least(high, stretch)); });
}

void SlotIndex::select(RunSpan wanted, RunSpan within, Runs& out) const {
  out.clear();
  for_each_stretch(within, [&](Run stretch) {
    for (const Run& run : wanted)
      append(out, first_at_least(run.begin, stretch), first_at_least(run.end, stretch));
  });
}

KeyOrder::KeyOrder(std::vector<int32_t> position_at)
    : position_at_(std::move(position_at)),
      slot_of_(position_at_.size()),
      by_position_({position_at_.begin(), position_at_.end()}) {
  for (int32_t slot = 0; slot < std::ssize(position_at_); ++slot) slot_of_[position_at_[slot]] = slot;
  first_slot_from_ = last_slot_until_ = slot_of_;
  std::partial_sum(slot_of_.rbegin(), slot_of_.rend(), first_slot_from_.rbegin(), std::ranges::min);
  std::partial_sum(slot_of_.begin(), slot_of_.end(), last_slot_until_.begin(), std::ranges::max);
}

KeyOrder KeyOrder::part(int64_t begin, int64_t end) const {
  std::vector<int32_t> positions(position_at_.begin() + begin, position_at_.begin() + end);
  for (int32_t& position : positions) position -= static_cast<int32_t>(begin);
  return KeyOrder(std::move(positions));
}

std::vector<int64_t>& SortKeys::column(Column which) {
  columns_[which].resize(keys_);
  return columns_[which];
}

std::optional<KeyOrder> SortKeys::sort() {
  std::vector<int32_t> positions(keys_);
  std::iota(positions.begin(), positions.end(), 0);
  const auto comes_first = [&](int32_t one, int32_t other) {
    for (const auto& values : columns_) {
      if (!values.empty() && values[one] != values[other]) return values[one] < values[other];
    }
    return one < other;
  };
  barriers_.push_back(keys_);
  std::ranges::sort(barriers_);
  int64_t begin = 0;
  for (const int64_t end : barriers_) {
    std::sort(positions.begin() + begin, positions.begin() + end, comes_first);
    begin = end;
  }
  if (std::ranges::is_sorted(positions)) return std::nullopt;
  return KeyOrder(std::move(positions));
}

}  // namespace grille::masks

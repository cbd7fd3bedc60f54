#include "grille/mask/plan.h"

#include <numeric>

#include "grille/core/threads.h"
#include "mask/node.h"
#include "mask/planner/key_order.h"
#include "mask/planner/tiler.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille {
namespace {

using masks::Frame;
using masks::KeyOrder;
using masks::Tiler;

/// One way to order the queries and keys of a frame, with the mask bound to it.
class Layout {
 public:
  Layout(const Mask& mask, const Extent& extent, const Frame& frame)
      : extent_(extent), frame_(frame), rule_(mask.node().bind(frame)) {
    if (frame.order != nullptr) sort_queries();
  }

  Pattern plan(Tiler& tiler) {
    add_rows(0, frame_.queries, tiler);
    Pattern pattern = tiler.finish();
    pattern.query_at = query_at_;
    if (frame_.order != nullptr) pattern.key_at = frame_.order->position_at();
    return pattern;
  }

  /// The share of computed pairs that are visible, in a few evenly spread tiles.
  double sample_yield(Tiler& tiler) {
    constexpr int64_t samples = 6;
    const int64_t tiles = divide_up(frame_.queries, Pattern::tile_rows);
    double visible = 0;
    double computed = 0;
    for (int64_t sample = 0; sample < std::min(samples, tiles); ++sample) {
      const int64_t first = (2 * sample + 1) * tiles / (2 * std::min(samples, tiles)) * Pattern::tile_rows;
      add_rows(first, std::min(frame_.queries, first + Pattern::tile_rows), tiler);
      const Pattern tile = tiler.finish();
      visible += static_cast<double>(tile.visible);
      computed += static_cast<double>(tile.computed);
    }
    return computed == 0 ? 1 : visible / computed;
  }

 private:
  // A query goes where the key at its position went.
  void sort_queries() {
    std::vector<int64_t> slots(frame_.queries);
    for (int64_t row = 0; row < frame_.queries; ++row) {
      const int64_t position = extent_.position_of(frame_.batch_row, row);
      slots[row] = position >= 0 && position < frame_.keys ? frame_.order->slot_of()[position] : position;
    }
    query_at_.resize(frame_.queries);
    std::iota(query_at_.begin(), query_at_.end(), 0);
    std::ranges::stable_sort(query_at_, {}, [&](int32_t row) { return slots[row]; });
  }

  void add_rows(int64_t begin, int64_t end, Tiler& tiler) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const int64_t row = query_at_.empty() ? slot : query_at_[slot];
      const int64_t position = extent_.position_of(frame_.batch_row, row);
      rule_->select_between({position, row}, 0, frame_.keys, runs_);
      tiler.add_row(position, runs_);
      if (slot % 256 == 255) poll_interrupt();
    }
  }

  const Extent& extent_;
  Frame frame_;
  std::unique_ptr<masks::Rule> rule_;
  std::vector<int32_t> query_at_;
  masks::Runs runs_;
};

std::optional<KeyOrder> suggested_order(const Mask& mask, const Frame& frame) {
  // Queries that share one tile compute the same keys in any order.
  if (!mask.node().traits().gains_from_sorting || frame.queries <= Pattern::tile_rows) return std::nullopt;
  masks::SortKeys keys(frame.keys);
  mask.node().suggest_order(frame, 0, keys);
  return keys.sort();
}

// Sorting helps `order` and `dilated` but scatters a window joined to them, so samples decide. The unsorted
// sample may cost a step for each pair, and is not taken when the sorted one is good already.
Pattern plan_frame(const Mask& mask, const Extent& extent, const Frame& frame, Tiler& tiler) {
  const std::optional<KeyOrder> order = suggested_order(mask, frame);
  if (!order) return Layout(mask, extent, frame).plan(tiler);
  Frame sorted_frame = frame;
  sorted_frame.order = &*order;
  Layout sorted(mask, extent, sorted_frame);
  constexpr double good_yield = 0.75;
  const double sorted_yield = sorted.sample_yield(tiler);
  if (sorted_yield >= good_yield) return sorted.plan(tiler);
  Layout unsorted(mask, extent, frame);
  return (sorted_yield > unsorted.sample_yield(tiler) ? sorted : unsorted).plan(tiler);
}

}  // namespace

Plan::Plan(const Mask& mask, const Extent& extent, Order order) : Plan(mask, extent, order, {}) {}

Plan::Plan(const Mask& mask, const Extent& extent, Order order, std::span<const int64_t> depths)
    : mask_(mask),
      queries_(extent.queries),
      keys_(extent.keys),
      batch_(extent.batch),
      heads_(extent.heads),
      q_offset_(extent.q_offset),
      q_index_(extent.q_index.begin(), extent.q_index.end()) {
  mask.check(extent);
  if (!depths.empty() && std::ssize(depths) != keys_)
    fail("plan: there are {} depths for {} keys.", depths.size(), keys_);
  const bool varies_by_batch = mask.node().traits().varies_by_batch || !extent.q_index.empty();
  std::vector<int64_t> first_like(heads_);
  for (int64_t head = 0; head < heads_; ++head) first_like[head] = mask.node().first_head_like(head);
  Tiler tiler(keys_, depths);
  for (int64_t batch_row = 0; batch_row < batch_; ++batch_row) {
    for (int64_t head = 0; head < heads_; ++head) {
      const size_t twin = (varies_by_batch ? batch_row : 0) * heads_ + first_like[head];
      if (twin < pattern_of_.size()) {
        pattern_of_.push_back(pattern_of_[twin]);
      } else {
        pattern_of_.push_back(static_cast<int32_t>(patterns_.size()));
        const Frame frame{batch_row, head, queries_, keys_};
        patterns_.push_back(order == Order::kept ? Layout(mask, extent, frame).plan(tiler)
                                                 : plan_frame(mask, extent, frame, tiler));
      }
    }
  }
}

int64_t Plan::visible() const {
  int64_t pairs = 0;
  for (const int32_t index : pattern_of_) pairs += patterns_[index].visible;
  return pairs;
}

int64_t Plan::computed() const {
  int64_t pairs = 0;
  for (const int32_t index : pattern_of_) pairs += patterns_[index].computed;
  return pairs;
}

bool Plan::reorders() const {
  return std::ranges::any_of(patterns_, [](const Pattern& pattern) { return !pattern.key_at.empty(); });
}

}  // namespace grille

#include "mask/proofs/flow.h"

#include <algorithm>
#include <bit>

#include "grille/core/error.h"
#include "grille/core/threads.h"
#include "mask/node.h"

namespace grille::masks {
namespace {

/// Level n holds a number for each run of 2^n slots, so any run is covered by two entries of one level.
class RunTable {
 public:
  explicit RunTable(Labels slots) { levels_.push_back(std::move(slots)); }

  int32_t largest(Run run) {
    const size_t level = level_of(run);
    while (levels_.size() <= level) {
      Labels next = levels_.back();
      const size_t half = size_t{1} << (levels_.size() - 1);
      for (size_t slot = 0; slot + half < next.size(); ++slot)
        next[slot] = std::max(next[slot], levels_.back()[slot + half]);
      levels_.push_back(std::move(next));
    }
    return std::max(levels_[level][run.begin], levels_[level][run.end - (1 << level)]);
  }

  void raise(Run run, int32_t label) {
    const size_t level = level_of(run);
    while (levels_.size() <= level) levels_.emplace_back(levels_[0].size(), no_label);
    for (const int32_t slot : {run.begin, run.end - (1 << level)})
      levels_[level][slot] = std::max(levels_[level][slot], label);
  }

  /// Each slot's label after the calls of `raise`.
  Labels settle() && {
    for (size_t level = levels_.size() - 1; level > 0; --level) {
      const size_t half = size_t{1} << (level - 1);
      Labels& below = levels_[level - 1];
      for (size_t slot = 0; slot + half < below.size(); ++slot) {
        below[slot] = std::max(below[slot], levels_[level][slot]);
        below[slot + half] = std::max(below[slot + half], levels_[level][slot]);
      }
    }
    return std::move(levels_[0]);
  }

  Labels& slots() { return levels_[0]; }

 private:
  static size_t level_of(Run run) { return std::bit_width(static_cast<uint32_t>(run.end - run.begin)) - 1; }

  std::vector<Labels> levels_;
};

Labels by_slot(const Labels& labels, const std::vector<int32_t>& position_at) {
  Labels result = labels;
  for (size_t slot = 0; slot < position_at.size(); ++slot) result[slot] = labels[position_at[slot]];
  return result;
}

void raise_by_position(Labels& labels, const Labels& slots, const std::vector<int32_t>& position_at) {
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    int32_t& label = labels[position_at.empty() ? slot : position_at[slot]];
    label = std::max(label, slots[slot]);
  }
}

/// Calls `whole(tile's query slots, key slots)` where all rows see a run, and `single(query, key)` for other
/// pairs.
template <class Whole, class Single>
void walk(const Pattern& pattern, Whole whole, Single single) {
  poll_interrupt();
  for (const Pattern::Tile& tile : pattern.tiles) {
    for (const Pattern::Segment& segment : pattern.segments_of(tile)) {
      if (segment.first_word < 0) {
        whole(Run{tile.first_row, tile.first_row + tile.rows}, Run{segment.begin, segment.end});
        continue;
      }
      const uint32_t* words = &pattern.row_bits[segment.first_word];
      for (int32_t key = segment.begin; key < segment.end; ++key) {
        for (uint32_t rows = *words++; rows != 0; rows &= rows - 1)
          single(tile.first_row + std::countr_zero(rows), key);
      }
    }
  }
}

void raise_queries(const Pattern& pattern, const Labels& keys, Labels& result) {
  RunTable table(by_slot(keys, pattern.key_at));
  Labels queries(keys.size(), no_label);
  walk(
      pattern,
      [&](Run rows, Run run) {
        const int32_t label = table.largest(run);
        for (int32_t row = rows.begin; row < rows.end; ++row) queries[row] = std::max(queries[row], label);
      },
      [&](int32_t row, int32_t key) { queries[row] = std::max(queries[row], table.slots()[key]); });
  raise_by_position(result, queries, pattern.query_at);
}

}  // namespace

Flow::Flow(std::shared_ptr<const Plan> plan, int64_t batch_row)
    : plan_(std::move(plan)), batch_row_(batch_row) {
  for (int64_t head = 0; head < plan_->heads(); ++head) {
    const Pattern* pattern = &plan_->pattern(batch_row, head);
    if (std::ranges::find(patterns_, pattern) == patterns_.end()) patterns_.push_back(pattern);
  }
}

Labels Flow::to_queries(const Labels& keys) const {
  Labels result(keys.size(), no_label);
  for (const Pattern* pattern : patterns_) raise_queries(*pattern, keys, result);
  return result;
}

Labels Flow::to_keys(const Labels& queries) const {
  Labels result(queries.size(), no_label);
  for (const Pattern* pattern : patterns_) {
    const Labels rows = by_slot(queries, pattern->query_at);
    RunTable table(Labels(queries.size(), no_label));
    walk(
        *pattern,
        [&](Run own, Run run) {
          table.raise(run, *std::max_element(rows.begin() + own.begin, rows.begin() + own.end));
        },
        [&](int32_t row, int32_t key) { table.slots()[key] = std::max(table.slots()[key], rows[row]); });
    raise_by_position(result, std::move(table).settle(), pattern->key_at);
  }
  return result;
}

std::vector<bool> Flow::empty_rows() const {
  std::vector<bool> empty(plan_->queries());
  for (const Pattern* pattern : patterns_) {
    Labels reached(empty.size(), no_label);
    raise_queries(*pattern, Labels(empty.size(), 0), reached);
    for (size_t row = 0; row < empty.size(); ++row) empty[row] = empty[row] || reached[row] == no_label;
  }
  return empty;
}

Hop Flow::hop_to(int64_t reader, const Labels& keys, int32_t wanted) const {
  Runs runs;
  for (int64_t head = 0; head < plan_->heads(); ++head) {
    plan_->mask()
        .node()
        .bind({batch_row_, head, plan_->queries(), plan_->keys()})
        ->select_between({reader, reader}, 0, plan_->keys(), runs);
    for (const Run& run : runs) {
      for (int32_t key = run.begin; key < run.end; ++key) {
        if (keys[key] == wanted) return {reader, key, 0, head};
      }
    }
  }
  throw Error("check: the mask's function gave two answers for one pair.");
}

bool raise(Labels& labels, const Labels& other) {
  bool changed = false;
  for (size_t position = 0; position < labels.size(); ++position) {
    changed |= other[position] > labels[position];
    labels[position] = std::max(labels[position], other[position]);
  }
  return changed;
}

void Carrier::pass(const Flow& layer) {
  if (std::ranges::find(settled_, &layer) != settled_.end()) return;
  if (raise(labels_, layer.to_queries(labels_))) {
    settled_.clear();
  } else {
    settled_.push_back(&layer);
  }
}

}  // namespace grille::masks

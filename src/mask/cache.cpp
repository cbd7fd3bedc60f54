#include "grille/mask/cache.h"

#include "mask/node.h"

namespace grille {

LookAhead::LookAhead(Mask mask, int64_t length, int64_t heads) : mask_(std::move(mask)) {
  const int64_t batch = mask_.batch().value_or(1);
  mask_.check({.queries = length, .keys = length, .batch = batch, .heads = heads});
  for (int64_t plane = 0; plane < batch * heads; ++plane) {
    const int64_t head = plane % heads;
    if (mask_.node().first_head_like(head) == head)
      rules_.push_back(mask_.node().bind({plane / heads, head, length, length}));
  }
}

int64_t LookAhead::reach(int64_t row, int64_t end, int64_t least) {
  int64_t farthest = std::max(least, row + 1);
  masks::Runs later;
  for (const auto& rule : rules_) {
    rule->select_between({row, row}, farthest, end, later);
    if (!later.empty()) farthest = later.back().end;
  }
  return farthest;
}

std::vector<bool> exact_cuts(const Mask& mask, int64_t length, int64_t heads) {
  LookAhead ahead(mask, length, heads);
  std::vector<bool> exact(length + 1, true);
  for (int64_t row = 0, reach = 0; row < length; ++row)
    exact[row + 1] = (reach = ahead.reach(row, length, reach)) == row + 1;
  return exact;
}

int64_t key_count(std::span<const KeyRange> ranges) {
  int64_t count = 0;
  for (const KeyRange& range : ranges) count += range.end - range.begin;
  return count;
}

void append_keys(std::vector<KeyRange>& ranges, KeyRange later) {
  if (later.begin >= later.end) return;
  if (ranges.empty() || ranges.back().end < later.begin) ranges.push_back(later);
  ranges.back().end = later.end;
}

std::vector<KeyRange> keys_still_needed(const Mask& mask, int64_t position, std::span<const KeyRange> held) {
  masks::Runs wanted;
  masks::unite(mask.node().seen_from(position), masks::keys_between(position, masks::most_tokens), wanted);
  std::vector<KeyRange> needed;
  for (const KeyRange& range : held) {
    for (const masks::Run& run : wanted)
      append_keys(needed, {std::max<int64_t>(range.begin, run.begin), std::min<int64_t>(range.end, run.end)});
  }
  return needed;
}

std::optional<Pair> find_later_key(const Mask& mask, const Extent& extent) {
  mask.check(extent);
  const bool by_batch = mask.node().traits().varies_by_batch || !extent.q_index.empty();
  masks::Runs later;
  for (int64_t plane = 0; plane < (by_batch ? extent.batch : 1) * extent.heads; ++plane) {
    const int64_t head = plane % extent.heads;
    if (mask.node().first_head_like(head) != head) continue;
    const auto rule = mask.node().bind({plane / extent.heads, head, extent.queries, extent.keys});
    for (int64_t row = 0; row < extent.queries; ++row) {
      const int64_t position = extent.position_of(plane / extent.heads, row);
      rule->select_between({position, row}, std::max<int64_t>(position + 1, 0), extent.keys, later);
      if (!later.empty()) return Pair{position, later[0].begin};
    }
  }
  return std::nullopt;
}

}  // namespace grille

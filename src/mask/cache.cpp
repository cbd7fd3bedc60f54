#include "grille/mask/cache.h"

#include "mask/node.h"

namespace grille {

std::vector<bool> exact_cuts(const Mask& mask, int64_t length, int64_t heads) {
  const int64_t batch = mask.batch().value_or(1);
  mask.check({.queries = length, .keys = length, .batch = batch, .heads = heads});
  std::vector<bool> exact(length + 1, true);
  masks::Runs later;
  for (int64_t plane = 0; plane < batch * heads; ++plane) {
    const int64_t head = plane % heads;
    if (mask.node().first_head_like(head) != head) continue;
    const auto rule = mask.node().bind({plane / heads, head, length, length});
    int64_t reach = 0;  // the rows so far see no key at or past this
    for (int64_t row = 0; row < length; ++row) {
      rule->select_between({row, row}, std::max(reach, row + 1), length, later);
      if (!later.empty()) reach = later.back().end;
      if (reach > row + 1) exact[row + 1] = false;
    }
  }
  return exact;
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

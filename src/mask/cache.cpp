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

}  // namespace grille

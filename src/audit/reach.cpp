#include "audit/reach.h"

#include <algorithm>
#include <numeric>

#include "grille/mask/cache.h"
#include "offered/mask/rows.h"

namespace grille::audit {

Reach::Reach(const Description& description, int64_t length) : layers_(description.layers), empty_(length) {
  masks::Runs united;
  for (const Mask& mask : description.masks) {
    const Extent extent{.queries = length, .keys = length, .heads = mask.heads().value_or(1)};
    mask.check(extent);
    Rows& rows = masks_.emplace_back(length);
    for (int64_t head = 0; head < extent.heads; ++head) {
      masks::for_each_row(mask, extent, 0, head, [&](int64_t row, masks::RunSpan runs) {
        if (runs.empty()) empty_[row] = true;
        masks::unite(rows[row], runs, united);
        rows[row] = united;
      });
    }
  }
}

template <class Step>
Positions Reach::through_layers(Positions set, bool backward, Step step) const {
  const int64_t cycle = std::ssize(masks_);
  // Once a whole cycle of the masks has added nothing, no later layer will.
  for (int64_t done = 0, idle = 0; idle < cycle && (!layers_ || done < *layers_); ++done) {
    const int64_t layer = backward && layers_ ? *layers_ - 1 - done : done;
    Positions next = step(masks_[layer % cycle], set);
    idle = next == set ? idle + 1 : 0;
    set = std::move(next);
  }
  return set;
}

Positions Reach::moved_by(Positions tokens) const {
  return through_layers(std::move(tokens), false, [](const Rows& rows, Positions set) {
    std::vector<int64_t> before(set.size() + 1);
    std::inclusive_scan(set.begin(), set.end(), before.begin() + 1, std::plus(), int64_t{0});
    const auto holds_one = [&](masks::Run run) { return before[run.end] > before[run.begin]; };
    for (size_t row = 0; row < rows.size(); ++row)
      set[row] = set[row] || std::ranges::any_of(rows[row], holds_one);
    return set;
  });
}

Positions Reach::read_by(int64_t output) const {
  return through_layers(only(output), true, [](const Rows& rows, Positions set) {
    std::vector<int64_t> steps(set.size() + 1);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (!set[row]) continue;
      for (const masks::Run run : rows[row]) {
        ++steps[run.begin];
        --steps[run.end];
      }
    }
    std::partial_sum(steps.begin(), steps.end(), steps.begin());
    for (size_t key = 0; key < set.size(); ++key) set[key] = set[key] || steps[key] > 0;
    return set;
  });
}

Positions Reach::shown_to(int64_t row) const {
  Positions keys(empty_.size());
  for (const Rows& rows : masks_) {
    for (const masks::Run run : rows[row]) std::fill(keys.begin() + run.begin, keys.begin() + run.end, true);
  }
  return keys;
}

Positions Reach::only(int64_t position) const {
  Positions set(empty_.size());
  set[position] = true;
  return set;
}

std::optional<int64_t> fixed_length(const Description& description) {
  for (const Mask& mask : description.masks) {
    if (mask.length()) return mask.length();
  }
  return std::nullopt;
}

std::vector<bool> declared_cuts(const Description& description, int64_t length) {
  std::vector<bool> exact(length + 1, true);
  for (const Mask& mask : description.masks) {
    const std::vector<bool> own = exact_cuts(mask, length, mask.heads().value_or(1));
    std::transform(own.begin(), own.end(), exact.begin(), exact.begin(), std::logical_and());
  }
  return exact;
}

}  // namespace grille::audit

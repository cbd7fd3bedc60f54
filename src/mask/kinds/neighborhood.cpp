#include "mask/kinds/positional.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

using Sides = std::array<int64_t, 2>;

class Neighborhood final : public Node {
 public:
  Neighborhood(Sides grid, Sides patch)
      : Node({.length = Traits::Size{grid[0] * grid[1], "neighborhood"}}), grid_(grid), patch_(patch) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, patch_[0], [this](Query query, Emitter& emitter) {
      const int64_t width = grid_[1];
      if (query.position < 0 || query.position >= grid_[0] * width) return;
      const int64_t top = patch_start(0, query.position / width);
      const int64_t left = patch_start(1, query.position % width);
      for (int64_t row = top; row < top + patch_[0]; ++row) {
        emitter.add(row * width + left, row * width + left + patch_[1]);
      }
    });
  }

  std::string print(Spelling /*spelling*/) const override {
    return fmt::format("neighborhood({}, {})", print_list(grid_), print_list(patch_));
  }

 private:
  int64_t patch_start(int axis, int64_t centre) const {
    return std::clamp<int64_t>(centre - patch_[axis] / 2, 0, grid_[axis] - patch_[axis]);
  }

  Sides grid_;
  Sides patch_;
};

}  // namespace

Mask neighborhood(Sides grid, Sides patch) {
  for (const int64_t side : {grid[0], grid[1], patch[0], patch[1]}) {
    check_at_least("neighborhood", "each side", side, 1);
  }
  if (grid[0] > most_tokens / grid[1]) fail("neighborhood: the grid has more than 2^30 cells.");
  if (patch[0] > grid[0] || patch[1] > grid[1]) {
    fail("neighborhood: a {} x {} patch does not fit a {} x {} grid.", patch[0], patch[1], grid[0], grid[1]);
  }
  return make_mask<Neighborhood>(grid, patch);
}

}  // namespace grille::masks

#include "mask/kinds/positional.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

int64_t residue(int64_t position, int64_t step) {
  return position - floor_divide(position, step) * step;
}

std::unique_ptr<Rule> stepping_rule(const Frame& frame, int64_t step) {
  return positional_rule(frame, 1 + frame.keys / step, [step](Query query, Emitter& emitter) {
    const int64_t first = emitter.bounds.begin + residue(query.position - emitter.bounds.begin, step);
    for (int64_t key = first; key < emitter.bounds.end; key += step) emitter.add(key, key + 1);
  });
}

/// Searches the slots by residue, unless the keys were sorted for another step and that scatters this one's.
class SortedDilatedRule final : public Rule {
 public:
  SortedDilatedRule(const Frame& frame, std::vector<int64_t> residue_at, int64_t step)
      : index_(std::move(residue_at)), step_(step), stepping_(stepping_rule(frame, step)) {}

  void select(Query query, RunSpan within, Runs& out) override {
    if (cost() < index_.stretches() && cost() < index_.stretches_in(within))
      return stepping_->select(query, within, out);
    const int64_t own = residue(query.position, step_);
    index_.select(own, own + 1, within, out);
  }
  int64_t cost() const override { return std::min(index_.stretches(), 2 * stepping_->cost()); }

 private:
  SlotIndex index_;
  int64_t step_;
  std::unique_ptr<Rule> stepping_;
};

class Dilated final : public Node {
 public:
  explicit Dilated(int64_t step) : Node({.gains_from_sorting = step > 1}), step_(step) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    if (step_ == 1) {
      return positional_rule(frame, 1, [](Query, Emitter& emitter) { emitter.add(0, most_tokens); });
    }
    if (frame.order == nullptr) return stepping_rule(frame, step_);
    std::vector<int64_t> residue_at(frame.keys);
    std::ranges::transform(frame.order->position_at(), residue_at.begin(),
                           [&](int64_t position) { return position % step_; });
    return std::make_unique<SortedDilatedRule>(frame, std::move(residue_at), step_);
  }

  std::optional<int64_t> stride() const override { return step_; }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    // Keys that are sorted for a multiple of this step serve it too.
    std::vector<int64_t>& steps = keys.column(SortKeys::step);
    std::vector<int64_t>& residues = keys.column(SortKeys::residue);
    for (int64_t key = 0; key < frame.keys; ++key) {
      if (steps[origin + key] > 0 && steps[origin + key] % step_ == 0) continue;
      steps[origin + key] = step_;
      residues[origin + key] = key % step_;
    }
  }

  std::string print(Spelling /*spelling*/) const override { return fmt::format("dilated({})", step_); }

 private:
  int64_t step_;
};

}  // namespace

Mask dilated(int64_t step) {
  check_at_least("dilated", "step", step, 1);
  return make_mask<Dilated>(step);
}

}  // namespace grille::masks

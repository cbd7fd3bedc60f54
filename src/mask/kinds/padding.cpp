#include "mask/node.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

class PaddingRule final : public Rule {
 public:
  PaddingRule(const Frame& frame, std::span<const int64_t> keep) {
    for (int32_t slot = 0; slot < frame.keys; ++slot) {
      if (keep[frame.order != nullptr ? frame.order->position_at()[slot] : slot] != 0)
        append(kept_, slot, slot + 1);
    }
  }

  void select(Query /*query*/, RunSpan within, Runs& out) override { intersect(kept_, within, out); }
  int64_t cost() const override { return std::ssize(kept_); }

 private:
  Runs kept_;
};

class Padding final : public Node {
 public:
  Padding(const Traits& traits, Lists keep) : Node(traits), keep_(std::move(keep)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<PaddingRule>(frame, keep_.row(frame.batch_row));
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    std::vector<int64_t>& is_pad = keys.column(SortKeys::is_pad);
    for (int64_t key = 0; key < frame.keys; ++key)
      is_pad[origin + key] |= 1 - keep_.row(frame.batch_row)[key];
  }

  bool renumbers() const override { return true; }

  void number(int64_t batch_row, Numbering& numbering) const override {
    const std::vector<int64_t>& keep = keep_.row(batch_row);
    for (size_t key = 0; key < keep.size(); ++key) {
      if (keep[key] == 0) numbering.is_pad[key] = true;
    }
  }

  std::string print(Spelling /*spelling*/) const override { return "padding(" + print_lists(keep_) + ")"; }

 private:
  Lists keep_;
};

}  // namespace

Mask padding(Lists keep) {
  Traits traits = traits_of("padding", keep);
  if (traits.length) traits.length->is_padding = true;
  for (const auto& row : keep.rows) {
    for (const int64_t flag : row) {
      if (flag != 0 && flag != 1) fail("padding: keep holds 1 for a token and 0 for a pad, not {}.", flag);
    }
  }
  return make_mask<Padding>(traits, std::move(keep));
}

}  // namespace grille::masks

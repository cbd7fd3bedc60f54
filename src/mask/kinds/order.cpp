#include "mask/node.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

class OrderRule final : public Rule {
 public:
  OrderRule(std::span<const int64_t> ranks, std::vector<int64_t> rank_at, bool strict)
      : ranks_(ranks), index_(std::move(rank_at)), strict_(strict) {}

  void select(Query query, RunSpan within, Runs& out) override {
    out.clear();
    if (query.position < 0 || query.position >= std::ssize(ranks_)) return;
    index_.select(-largest_number, ranks_[query.position] + (strict_ ? 0 : 1), within, out);
  }
  int64_t cost() const override { return index_.stretches(); }

 private:
  std::span<const int64_t> ranks_;
  SlotIndex index_;
  bool strict_;
};

class Order final : public Node {
 public:
  Order(const Traits& traits, Lists ranks, bool strict)
      : Node(traits), ranks_(std::move(ranks)), strict_(strict) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    const std::vector<int64_t>& ranks = ranks_.row(frame.batch_row);
    std::vector<int64_t> rank_at = ranks;
    if (frame.order != nullptr) {
      std::ranges::transform(frame.order->position_at(), rank_at.begin(),
                             [&](int32_t position) { return ranks[position]; });
    }
    return std::make_unique<OrderRule>(ranks, std::move(rank_at), strict_);
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    std::ranges::copy(ranks_.row(frame.batch_row), keys.column(SortKeys::rank).begin() + origin);
  }

  const Lists* ranks() const override { return &ranks_; }

  std::string print(Spelling /*spelling*/) const override {
    return fmt::format("order({}{})", print_lists(ranks_), strict_ ? ", strict=true" : "");
  }

 private:
  Lists ranks_;
  bool strict_;
};

}  // namespace

Mask order(Lists ranks, bool strict) {
  Traits traits = traits_of("order", ranks);
  traits.gains_from_sorting = true;
  for (const auto& row : ranks.rows) {
    for (const int64_t rank : row) check_at_least("order", "a rank", rank, -largest_number);
  }
  return make_mask<Order>(traits, std::move(ranks), strict);
}

}  // namespace grille::masks

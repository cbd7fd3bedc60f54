// Masks made of other masks: ~, &, | and per_head.

#include <numeric>

#include "mask/node.h"
#include "offered/core/fail.h"
#include "offered/core/map_to_vector.h"

namespace grille::masks {
namespace {

using Rules = std::vector<std::unique_ptr<Rule>>;

Traits traits_of_all(std::span<const Mask> parts, Traits own = {}) {
  for (const Mask& part : parts) own.include(part.node().traits());
  return own;
}

std::string print_within(const Mask& mask, Precedence outer, Spelling spelling) {
  const std::string text = mask.node().print(spelling);
  return mask.node().precedence() < outer ? "(" + text + ")" : text;
}

Runs seen_by_parts(std::span<const Mask> parts, int64_t position, void (*join)(RunSpan, RunSpan, Runs&)) {
  Runs seen = parts[0].node().seen_from(position);
  for (const Mask& part : parts.subspan(1)) join(Runs(seen), part.node().seen_from(position), seen);
  return seen;
}

class NotRule final : public Rule {
 public:
  explicit NotRule(std::unique_ptr<Rule> inner) : inner_(std::move(inner)) {}

  void select(Query query, RunSpan within, Runs& out) override {
    inner_->select(query, within, hidden_);
    subtract(within, hidden_, out);
  }
  int64_t cost() const override { return inner_->cost(); }

 private:
  std::unique_ptr<Rule> inner_;
  Runs hidden_;
};

// Enough for a few intervals.
constexpr int64_t cost_of_bounds = 4;

int64_t cost_of_all(const Rules& rules) {
  int64_t total = 0;
  for (const auto& rule : rules) total += rule->cost();
  return total;
}

class BothRule final : public Rule {
 public:
  explicit BothRule(Rules factors) : factors_(std::move(factors)), cost_(cost_of_all(factors_)) {
    std::ranges::stable_sort(factors_, {}, [](const auto& rule) { return rule->cost(); });
    // A dearer factor may have a cheap part that rules out most keys, as the window of a union of dilated
    // windows does. So whenever the factors' cost has grown fourfold, the rest first narrow the keys.
    int64_t spent = 1;
    for (const auto& factor : factors_) {
      const int64_t budget = factor->cost() / 4;
      budgets_.push_back(budget >= 4 * spent ? budget : 0);
      spent = std::max(spent, budgets_.back());
    }
  }

  void select(Query query, RunSpan within, Runs& out) override {
    for (size_t next = 0; next < factors_.size(); ++next) {
      const bool is_last = next + 1 == factors_.size();
      if (budgets_[next] > 0 && !is_last) within = narrow_by(next, query, budgets_[next], within, out);
      if (within.empty()) return out.clear();
      factors_[next]->select(query, within, out);
      if (out.empty() || is_last) return;
      within = keep(out);
    }
  }
  int64_t cost() const override { return cost_; }

 private:
  void narrow(Query query, int64_t budget, RunSpan within, Runs& out) override {
    const RunSpan kept = narrow_by(0, query, budget, within, out);
    out.assign(kept.begin(), kept.end());
  }

  /// What the factors from `first` on leave. Bounds come first, so that the budget is spent only inside them.
  RunSpan narrow_by(size_t first, Query query, int64_t budget, RunSpan within, Runs& scratch) {
    for (const int64_t most : {cost_of_bounds, budget}) {
      for (size_t next = first; next < factors_.size() && !within.empty(); ++next) {
        factors_[next]->cover(query, most, within, scratch);
        within = keep(scratch);
      }
      if (budget <= cost_of_bounds) break;
    }
    return within;
  }

  RunSpan keep(Runs& runs) {
    left_.swap(runs);
    return left_;
  }

  Rules factors_;
  int64_t cost_;
  std::vector<int64_t> budgets_;  // for narrowing before each factor; 0 for none
  Runs left_;
};

class EitherRule final : public Rule {
 public:
  explicit EitherRule(Rules terms) : terms_(std::move(terms)), cost_(cost_of_all(terms_)) {}

  void select(Query query, RunSpan within, Runs& out) override { narrow(query, cost_, within, out); }
  int64_t cost() const override { return cost_; }

 private:
  void narrow(Query query, int64_t budget, RunSpan within, Runs& out) override {
    terms_[0]->cover(query, budget, within, out);
    for (size_t next = 1; next < terms_.size(); ++next) {
      so_far_.swap(out);
      terms_[next]->cover(query, budget, within, term_);
      unite(so_far_, term_, out);
    }
  }

  Rules terms_;
  int64_t cost_;
  Runs so_far_;
  Runs term_;
};

/// Factors with their strides joined into one, since `dilated(4) & dilated(6)` is `dilated(12)`.
std::vector<Mask> with_one_stride(std::span<const Mask> factors) {
  std::vector<Mask> joined;
  int64_t step = 1;
  for (const Mask& factor : factors) {
    const std::optional<int64_t> own = factor.node().stride();
    if (own && *own / std::gcd(*own, step) <= largest_number / step) {
      step = std::lcm(step, *own);
    } else {
      joined.push_back(factor);
    }
  }
  if (step > 1 || joined.empty()) joined.push_back(dilated(step));
  return joined;
}

class Not final : public Wrapper {
 public:
  explicit Not(const Mask& inner) : Wrapper(traits_of_all({&inner, 1}), inner) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<NotRule>(inner_.node().bind(frame));
  }
  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    inner_.node().suggest_order(frame, origin, keys);
  }
  std::string print(Spelling spelling) const override {
    return "~" + print_within(inner_, Precedence::atom, spelling);
  }
};

/// Any number of masks joined by one of & and |.
class Chain final : public Node {
 public:
  Chain(Precedence kind, std::vector<Mask> parts)
      : Node(traits_of_all(parts)),
        kind_(kind),
        parts_(std::move(parts)),
        planned_(kind == Precedence::both ? with_one_stride(parts_) : parts_) {}

  static Mask join(Precedence kind, const Mask& left, const Mask& right) {
    std::vector<Mask> parts;
    for (const Mask& side : {left, right}) {
      if (const auto* chain = dynamic_cast<const Chain*>(&side.node());
          chain != nullptr && chain->kind_ == kind) {
        parts.insert(parts.end(), chain->parts_.begin(), chain->parts_.end());
      } else {
        parts.push_back(side);
      }
    }
    constexpr size_t most_parts = 4096;  // each is consulted for each query
    if (parts.size() > most_parts) fail("mask: more than {} masks are joined by one operator.", most_parts);
    return make_mask<Chain>(kind, std::move(parts));
  }

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    Rules rules = map_to_vector(planned_, [&](const Mask& part) { return part.node().bind(frame); });
    if (kind_ == Precedence::both) return std::make_unique<BothRule>(std::move(rules));
    return std::make_unique<EitherRule>(std::move(rules));
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    for (const Mask& part : planned_) part.node().suggest_order(frame, origin, keys);
  }

  Runs seen_from(int64_t position) const override {
    return seen_by_parts(parts_, position, kind_ == Precedence::both ? intersect : unite);
  }

  template <class Data>
  const Data* of_one_factor(const Data* (Node::*read)() const) const {
    const auto has_it = [&](const Mask& part) { return (part.node().*read)() != nullptr; };
    if (kind_ != Precedence::both || std::ranges::count_if(parts_, has_it) != 1) return nullptr;
    return (std::ranges::find_if(parts_, has_it)->node().*read)();
  }
  const Lists* ranks() const override { return of_one_factor(&Node::ranks); }
  const Lists* document_lengths() const override { return of_one_factor(&Node::document_lengths); }
  const int64_t* diffusion_block() const override { return of_one_factor(&Node::diffusion_block); }

  bool renumbers() const override {
    return kind_ == Precedence::both && std::ranges::any_of(parts_, &Mask::renumbers);
  }

  bool follows_paths() const override {
    return kind_ == Precedence::both && std::ranges::any_of(parts_, &Mask::follows_paths);
  }

  void number(int64_t batch_row, Numbering& numbering) const override {
    if (kind_ != Precedence::both) return;
    for (const Mask& part : parts_) part.node().number(batch_row, numbering);
  }

  int64_t first_head_like(int64_t head) const override {
    int64_t first = 0;
    for (const Mask& part : parts_) first = std::max(first, part.node().first_head_like(head));
    const auto agrees = [&](const Mask& part) {
      return part.node().first_head_like(first) == part.node().first_head_like(head);
    };
    return std::ranges::all_of(parts_, agrees) ? first : head;
  }

  Precedence precedence() const override { return kind_; }

  std::string print(Spelling spelling) const override {
    const auto parts =
        map_to_vector(parts_, [&](const Mask& part) { return print_within(part, kind_, spelling); });
    return fmt::to_string(fmt::join(parts, kind_ == Precedence::both ? " & " : " | "));
  }

 private:
  Precedence kind_;
  std::vector<Mask> parts_;
  std::vector<Mask> planned_;  // they show the same pairs
};

class PerHead final : public Node {
 public:
  explicit PerHead(std::vector<Mask> masks)
      : Node(traits_of_all(masks,
                           {.heads = Traits::Size{std::ssize(masks), "per_head"}, .varies_by_head = true})),
        masks_(std::move(masks)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return masks_[frame.head].node().bind(frame);
  }

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    masks_[frame.head].node().suggest_order(frame, origin, keys);
  }

  Runs seen_from(int64_t position) const override { return seen_by_parts(masks_, position, unite); }

  int64_t first_head_like(int64_t head) const override {
    if (masks_[head].node().traits().varies_by_head) return head;
    return std::ranges::find(masks_, masks_[head]) - masks_.begin();
  }

  std::string print(Spelling spelling) const override {
    const auto parts = map_to_vector(masks_, [&](const Mask& mask) { return mask.node().print(spelling); });
    return fmt::format("per_head([{}])", fmt::join(parts, ", "));
  }

 private:
  std::vector<Mask> masks_;
};

}  // namespace

Mask per_head(std::vector<Mask> masks) {
  if (masks.empty()) fail("per_head: the list is empty. Give one mask for each head.");
  return make_mask<PerHead>(std::move(masks));
}

}  // namespace grille::masks

namespace grille {

Mask operator~(const Mask& mask) {
  return masks::make_mask<masks::Not>(mask);
}

Mask operator&(const Mask& left, const Mask& right) {
  return masks::Chain::join(masks::Precedence::both, left, right);
}

Mask operator|(const Mask& left, const Mask& right) {
  return masks::Chain::join(masks::Precedence::either, left, right);
}

}  // namespace grille

// `tree` and `paths`, which show a token its ancestors.

#include "mask/kinds/forest.h"
#include "mask/node.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

/// The same tree, with its tokens named by their slots.
std::vector<int64_t> parents_by_slot(std::span<const int64_t> parents, const KeyOrder* order) {
  std::vector<int64_t> renamed(parents.begin(), parents.end());
  for (size_t token = 0; order != nullptr && token < parents.size(); ++token)
    renamed[order->slot_of()[token]] = parents[token] < 0 ? -1 : order->slot_of()[parents[token]];
  return renamed;
}

class TreeRule final : public Rule {
 public:
  TreeRule(const Frame& frame, std::span<const int64_t> parents, std::unique_ptr<Rule> inner)
      : frame_(frame), forest_(parents_by_slot(parents, frame.order)), inner_(std::move(inner)) {}

  void select(Query query, RunSpan within, Runs& out) override {
    if (query.position < 0 || query.position >= frame_.keys) return out.clear();
    const int64_t slot = frame_.order == nullptr ? query.position : frame_.order->slot_of()[query.position];
    const int64_t depth = forest_.depth(slot);
    inner_->select_between({depth, depth}, 0, depth + 1, depths_);
    forest_.ancestors_at(slot, depths_, path_);
    intersect(path_, within, out);
  }
  int64_t cost() const override { return 1 + inner_->cost(); }

 private:
  Frame frame_;
  Forest forest_;
  std::unique_ptr<Rule> inner_;
  Runs depths_;
  Runs path_;
};

class Tree : public Wrapper {
 public:
  /// `inner` is laid over `longest` depths.
  Tree(const Traits& traits, Lists parents, Mask inner, int64_t longest)
      : Wrapper(traits, std::move(inner)), parents_(std::move(parents)), longest_(longest) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<TreeRule>(frame, parents_.row(frame.batch_row),
                                      inner_.node().bind(frame.sequence(longest_)));
  }

  // Depth first, the tokens that see a key are one run.
  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    if (!traits().gains_from_sorting) return;
    std::vector<int64_t>& places = keys.column(SortKeys::depth_first);
    int64_t place = 0;
    for (const int32_t token : depth_first_walk(parents_.row(frame.batch_row)))
      places[origin + token] = place++;
  }

  std::string print(Spelling /*spelling*/) const override { return "tree(" + print_lists(parents_) + ")"; }

 protected:
  Lists parents_;
  int64_t longest_;
};

class Paths final : public Tree {
 public:
  using Tree::Tree;

  bool renumbers() const override { return true; }
  bool follows_paths() const override { return true; }

  void number(int64_t batch_row, Numbering& numbering) const override {
    numbering.follow(0, parents_.row(batch_row));
  }

  std::string print(Spelling spelling) const override {
    const std::string own = inner_.node().print(spelling);
    return fmt::format("paths({}{})", print_lists(parents_), own == "causal" ? "" : ", " + own);
  }
};

template <class Kind>
Mask make_tree(std::string_view name, Lists parents, const Mask& inner) {
  Traits traits = traits_of(name, parents);
  Traits inner_traits = inner.node().traits();
  int64_t longest = 0;
  for (const auto& row : parents.rows) {
    check_forest(name, row);
    traits.gains_from_sorting |= !std::ranges::is_sorted(depth_first_walk(row));
    const Forest forest(row);
    for (int64_t token = 0; token < std::ssize(row); ++token)
      longest = std::max<int64_t>(longest, forest.depth(token) + 1);
  }
  if (inner.length().value_or(longest) < longest)
    fail("{}: the inner {} covers {} keys but a path has {}. Its data must cover each path.", name,
         inner_traits.length->source, *inner.length(), longest);
  inner_traits.length.reset();
  inner_traits.gains_from_sorting = false;
  traits.include(inner_traits);
  return make_mask<Kind>(traits, std::move(parents), inner, inner.length().value_or(longest));
}

}  // namespace

Mask tree(Lists parents) {
  return make_tree<Tree>("tree", std::move(parents), causal());
}

Mask paths(Lists parents, const Mask& inner) {
  return make_tree<Paths>("paths", std::move(parents), inner);
}

}  // namespace grille::masks

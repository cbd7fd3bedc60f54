#include <utility>

#include "mask/kinds/forest.h"
#include "mask/node.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

void check_forest(std::span<const int64_t> parents) {
  const int64_t tokens = std::ssize(parents);
  for (int64_t token = 0; token < tokens; ++token) {
    if (parents[token] < -1 || parents[token] >= tokens) {
      fail("tree: token {} has the parent {}, which is neither -1 nor one of the {} tokens.", token,
           parents[token], tokens);
    }
  }
  std::vector<int64_t> reached_from(tokens, -1);
  for (int64_t start = 0; start < tokens; ++start) {
    int64_t token = start;
    for (; token >= 0 && reached_from[token] < 0; token = parents[token]) reached_from[token] = start;
    if (token >= 0 && reached_from[token] == start) {
      fail("tree: token {} is its own ancestor. A root's parent is -1.", token);
    }
  }
}

/// Each token's place in a depth-first walk that takes roots and children in their order.
std::vector<int64_t> depth_first_places(std::span<const int64_t> parents) {
  const int64_t tokens = std::ssize(parents);
  std::vector<int64_t> first_child(tokens + 1, -1);  // by parent + 1
  std::vector<int64_t> next_sibling(tokens);
  for (int64_t token = tokens - 1; token >= 0; --token)
    next_sibling[token] = std::exchange(first_child[parents[token] + 1], token);
  std::vector<int64_t> places(tokens);
  std::vector<int64_t> waiting{first_child[0]};
  for (int64_t place = 0; place < tokens;) {
    const int64_t token = waiting.back();
    waiting.pop_back();
    if (token < 0) continue;
    places[token] = place++;
    waiting.push_back(next_sibling[token]);
    waiting.push_back(first_child[token + 1]);
  }
  return places;
}

/// The same tree, with its tokens named by their slots.
std::vector<int64_t> parents_by_slot(std::span<const int64_t> parents, const KeyOrder* order) {
  std::vector<int64_t> renamed(parents.begin(), parents.end());
  for (size_t token = 0; order != nullptr && token < parents.size(); ++token)
    renamed[order->slot_of()[token]] = parents[token] < 0 ? -1 : order->slot_of()[parents[token]];
  return renamed;
}

class TreeRule final : public Rule {
 public:
  TreeRule(std::span<const int64_t> parents, const KeyOrder* order)
      : order_(order), parents_(parents_by_slot(parents, order)), forest_(parents_) {}

  void select(Query query, RunSpan within, Runs& out) override {
    if (query.position < 0 || query.position >= std::ssize(parents_)) return out.clear();
    forest_.path_to(order_ == nullptr ? query.position : order_->slot_of()[query.position], path_);
    normalise(path_);  // a parent may stand after its child
    intersect(path_, within, out);
  }
  int64_t cost() const override { return 2; }

 private:
  const KeyOrder* order_;
  std::vector<int64_t> parents_;
  Forest forest_;
  Runs path_;
};

class Tree final : public Node {
 public:
  Tree(const Traits& traits, Lists parents) : Node(traits), parents_(std::move(parents)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<TreeRule>(parents_.row(frame.batch_row), frame.order);
  }

  // Depth first, the tokens that see a key are one run.
  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    if (!traits().gains_from_sorting) return;
    std::ranges::copy(depth_first_places(parents_.row(frame.batch_row)),
                      keys.column(SortKeys::depth_first).begin() + origin);
  }

  std::string print(Spelling /*spelling*/) const override { return "tree(" + print_lists(parents_) + ")"; }

 private:
  Lists parents_;
};

}  // namespace

Mask tree(Lists parents) {
  Traits traits = traits_of("tree", parents);
  for (const auto& row : parents.rows) {
    check_forest(row);
    traits.gains_from_sorting |= !std::ranges::is_sorted(depth_first_places(row));
  }
  return make_mask<Tree>(traits, std::move(parents));
}

}  // namespace grille::masks

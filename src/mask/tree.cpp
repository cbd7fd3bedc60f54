#include "core/fail.h"
#include "mask/forest.h"
#include "mask/positional.h"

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

class Tree final : public Node {
 public:
  Tree(const Traits& traits, Lists parents) : Node(traits), parents_(std::move(parents)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, 2,
                           [forest = Forest(parents_.row(frame.batch_row)), keys = frame.keys, path = Runs()](
                               Query query, Emitter& emitter) mutable {
                             if (query.position < 0 || query.position >= keys) return;
                             forest.path_to(query.position, path);
                             normalise(path);  // a parent may stand after its child
                             emitter.add(path);
                           });
  }

  std::string print(Spelling /*spelling*/) const override { return "tree(" + print_lists(parents_) + ")"; }

 private:
  Lists parents_;
};

}  // namespace

Mask tree(Lists parents) {
  const Traits traits = traits_of("tree", parents);
  for (const auto& row : parents.rows) check_forest(row);
  return make_mask<Tree>(traits, std::move(parents));
}

}  // namespace grille::masks

#include "mask/kinds/positional.h"

namespace grille::masks {
namespace {

class GlobalTokens final : public Node {
 public:
  explicit GlobalTokens(std::vector<int64_t> positions) : positions_(std::move(positions)) {
    std::ranges::sort(positions_);
    positions_.erase(std::unique(positions_.begin(), positions_.end()), positions_.end());
    Emitter emitter{{0, most_tokens}, runs_};
    for (const int64_t position : positions_) emitter.add(position, position + 1);
  }

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, std::ssize(runs_), [this](Query query, Emitter& emitter) {
      if (std::ranges::binary_search(positions_, query.position)) {
        emitter.add(0, most_tokens);
      } else {
        emitter.add(runs_);
      }
    });
  }

  Runs seen_from(int64_t position) const override {
    return !positions_.empty() && positions_.back() >= position ? Node::seen_from(position) : runs_;
  }

  std::string print(Spelling /*spelling*/) const override {
    return "global_tokens(" + print_list(positions_) + ")";
  }

 private:
  std::vector<int64_t> positions_;
  Runs runs_;
};

}  // namespace

Mask global_tokens(std::vector<int64_t> positions) {
  for (const int64_t position : positions) check_at_least("global_tokens", "a position", position, 0);
  return make_mask<GlobalTokens>(std::move(positions));
}

}  // namespace grille::masks

#include "core/fail.h"
#include "core/numbers.h"
#include "mask/positional.h"

namespace grille::masks {
namespace {

class Blocks final : public Node {
 public:
  Blocks(const Traits& traits, int64_t size, Mask inner)
      : Node(traits), size_(size), inner_(std::move(inner)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    std::unique_ptr<Rule> inner = inner_.node().bind(frame.sequence(blocks_in(frame.keys)));
    const int64_t cost = inner->cost();
    return positional_rule(
        frame, cost, [this, rule = std::move(inner), runs = Runs()](Query query, Emitter& emitter) mutable {
          const int64_t own = floor_divide(query.position, size_);
          rule->select_between({own, own}, emitter.bounds.begin / size_, blocks_in(emitter.bounds.end), runs);
          for (const Run& run : runs) emitter.add(run.begin * size_, run.end * size_);
        });
  }

  Runs seen_from(int64_t position) const override {
    Runs keys;
    const int64_t size = std::min(size_, most_tokens);
    for (const Run& run : inner_.node().seen_from(position / size_))
      Emitter{{0, most_tokens}, keys}.add(run.begin * size, run.end * size);
    return keys;
  }

  int64_t first_head_like(int64_t head) const override { return inner_.node().first_head_like(head); }

  std::string print(Spelling spelling) const override {
    return fmt::format("blocks({}, {})", size_, inner_.node().print(spelling));
  }

 private:
  int64_t blocks_in(int64_t keys) const { return divide_up(keys, size_); }

  int64_t size_;
  Mask inner_;
};

}  // namespace

Mask blocks(int64_t n, const Mask& inner) {
  check_at_least("blocks", "n", n, 1);
  Traits traits;
  traits.include(inner.node().traits());
  traits.gains_from_sorting = false;
  if (traits.length) {
    if (traits.length->value > most_tokens / n) fail("blocks: it would cover more than 2^30 keys.");
    traits.length = {traits.length->value * n, "blocks"};
  }
  return make_mask<Blocks>(traits, n, inner);
}

}  // namespace grille::masks

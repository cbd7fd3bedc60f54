#include "mask/kinds/positional.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille::masks {
namespace {

class BlocksRule final : public PositionalRule {
 public:
  BlocksRule(const Frame& frame, int64_t size, std::unique_ptr<Rule> inner)
      : PositionalRule(frame, inner->cost()), size_(size), inner_(std::move(inner)) {}

 private:
  void emit(Query query, Emitter& emitter) override { emit_cover(query, inner_->cost(), emitter); }

  void emit_cover(Query query, int64_t budget, Emitter& emitter) override {
    const int64_t own = floor_divide(query.position, size_);
    const Run within{static_cast<int32_t>(emitter.bounds.begin / size_),
                     static_cast<int32_t>(divide_up(emitter.bounds.end, size_))};
    inner_->cover({own, own}, budget, {&within, 1}, blocks_);
    for (const Run& run : blocks_) emitter.add(run.begin * size_, run.end * size_);
  }

  int64_t size_;
  std::unique_ptr<Rule> inner_;
  Runs blocks_;
};

class Blocks final : public Wrapper {
 public:
  Blocks(const Traits& traits, int64_t size, Mask inner) : Wrapper(traits, std::move(inner)), size_(size) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<BlocksRule>(frame, size_,
                                        inner_.node().bind(frame.sequence(divide_up(frame.keys, size_))));
  }

  Runs seen_from(int64_t position) const override {
    Runs keys;
    const int64_t size = std::min(size_, most_tokens);
    for (const Run& run : inner_.node().seen_from(position / size_))
      Emitter{{0, most_tokens}, keys}.add(run.begin * size, run.end * size);
    return keys;
  }

  std::string print(Spelling spelling) const override {
    return fmt::format("blocks({}, {})", size_, inner_.node().print(spelling));
  }

 private:
  int64_t size_;
};

}  // namespace

Mask blocks(int64_t n, const Mask& inner) {
  check_at_least("blocks", "n", n, 1);
  Traits traits;
  traits.include(inner.node().traits());
  traits.gains_from_sorting = false;
  if (traits.length) {
    if (traits.length->value > most_tokens / n) fail("blocks: it would cover more than 2^30 keys.");
    traits.length = {traits.length->value * n, "blocks", traits.length->is_padding};
  }
  return make_mask<Blocks>(traits, n, inner);
}

}  // namespace grille::masks

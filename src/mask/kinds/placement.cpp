#include "offered/mask/placement.h"

#include "mask/kinds/forest.h"
#include "mask/kinds/positional.h"
#include "mask/kinds/shifted.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

// The inner mask has its own length, and its keys stay in their order.
Traits wrapping(const Mask& inner) {
  Traits traits;
  traits.include(inner.node().traits());
  traits.length.reset();
  traits.gains_from_sorting = false;
  return traits;
}

class Placed final : public Wrapper {
 public:
  Placed(const Mask& inner, Run place) : Wrapper(wrapping(inner), inner), place_(place) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, 1,
                           [this, rule = inner_.node().bind(frame.sequence(place_.end - place_.begin)),
                            scratch = Runs()](Query query, Emitter& emitter) mutable {
                             if (query.position < place_.begin || query.position >= place_.end) return;
                             select_shifted(*rule, query.position, place_, {&emitter.bounds, 1}, scratch,
                                            emitter.out);
                           });
  }

  Runs seen_from(int64_t position) const override {
    Runs keys;
    for (const Run& run : inner_.node().seen_from(std::max<int64_t>(position - place_.begin, 0)))
      Emitter{place_, keys}.add(int64_t{run.begin} + place_.begin, int64_t{run.end} + place_.begin);
    return keys;
  }

  std::string print(Spelling spelling) const override {
    return fmt::format("<{} on tokens {} to {}>", inner_.node().print(spelling), place_.begin, place_.end);
  }

 private:
  Run place_;
};

class Cropped final : public Wrapper {
 public:
  Cropped(const Mask& inner, const Extent& whole, int64_t first_row, int64_t first_key)
      : Wrapper(wrapping(inner), inner),
        queries_(whole.queries),
        keys_(whole.keys),
        first_row_(first_row),
        first_key_(first_key) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    Frame whole = frame.sequence(keys_);
    whole.queries = queries_;
    auto emit = [this, rule = inner_.node().bind(whole), seen = Runs()](Query query,
                                                                        Emitter& emitter) mutable {
      rule->select_between({first_key_ + query.position, first_row_ + query.row},
                           first_key_ + emitter.bounds.begin, first_key_ + emitter.bounds.end, seen);
      for (const Run& run : seen) emitter.add(run.begin - first_key_, run.end - first_key_);
    };
    return positional_rule(frame, 1, std::move(emit));
  }

  bool follows_paths() const override { return inner_.follows_paths(); }

  std::string print(Spelling spelling) const override {
    return fmt::format("<{} from row {} and key {} on>", inner_.node().print(spelling), first_row_,
                       first_key_);
  }

 private:
  int64_t queries_;
  int64_t keys_;
  int64_t first_row_;
  int64_t first_key_;
};

class OnHeld final : public Wrapper {
 public:
  OnHeld(const Mask& inner, std::vector<KeyRange> held)
      : Wrapper(wrapping(inner), inner), held_(std::move(held)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    const int64_t length = held_.back().end;
    return positional_rule(
        frame, std::ssize(held_),
        [this, length, dropped = length - grille::key_count(held_),
         rule = inner_.node().bind(frame.sequence(length)),
         seen = Runs()](Query query, Emitter& emitter) mutable {
          const int64_t position = query.position + dropped;  // queries come after all that was dropped
          rule->select_between({position, position}, 0, length, seen);
          auto range = held_.begin();
          int64_t before = 0;
          for (const Run& run : seen) {
            for (; range->end < run.end; ++range) before += range->end - range->begin;
            if (run.begin < range->begin)
              fail("cache: position {} sees token {}, which was dropped under another mask.", position,
                   run.begin);
            emitter.add(before + run.begin - range->begin, before + run.end - range->begin);
          }
        });
  }

  std::string print(Spelling spelling) const override {
    return fmt::format("<{} on a cache>", inner_.node().print(spelling));
  }

 private:
  std::vector<KeyRange> held_;
};

class AlongPaths final : public Wrapper {
 public:
  AlongPaths(const Traits& traits, const Mask& inner, std::vector<int64_t> parents, int64_t trunk,
             int64_t length)
      : Wrapper(traits, inner), parents_(std::move(parents)), trunk_(trunk), length_(length) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    auto emit = [this, rule = inner_.node().bind(frame.sequence(length_)), forest = Forest(parents_),
                 depths = Runs(), path = Runs()](Query query, Emitter& emitter) mutable {
      const int64_t last = std::max(query.position, trunk_ - 1);
      const int64_t depth = forest.depth(query.position);
      rule->select_between({depth, depth}, 0, forest.depth(last) + 1, depths);
      forest.ancestors_at(last, depths, path);
      emitter.add(path);
    };
    return positional_rule(frame, 2, std::move(emit));
  }

  std::string print(Spelling spelling) const override {
    return fmt::format("<{} along the paths of {} from {}>", inner_.node().print(spelling),
                       print_list(parents_), trunk_);
  }

 private:
  std::vector<int64_t> parents_;
  int64_t trunk_;
  int64_t length_;
};

}  // namespace

Mask placed(const Mask& mask, int64_t begin, int64_t length) {
  mask.check({.queries = length, .keys = length, .heads = mask.heads().value_or(1)});
  return make_mask<Placed>(mask, Run{static_cast<int32_t>(begin), static_cast<int32_t>(begin + length)});
}

Mask cropped(const Mask& mask, const Extent& whole, int64_t first_row, int64_t first_key) {
  return make_mask<Cropped>(mask, whole, first_row, first_key);
}

Mask on_held(const Mask& mask, std::vector<KeyRange> held) {
  mask.check({.keys = held.back().end, .heads = mask.heads().value_or(1)});
  return make_mask<OnHeld>(mask, std::move(held));
}

Mask along_paths(const Mask& mask, std::vector<int64_t> parents, int64_t trunk, int64_t length) {
  Traits traits = wrapping(mask);
  traits.length = {std::ssize(parents), "the tree"};
  return make_mask<AlongPaths>(traits, mask, std::move(parents), trunk, length);
}

}  // namespace grille::masks

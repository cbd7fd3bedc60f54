// The masks under which each query sees one run of keys.

#include "mask/kinds/positional.h"
#include "mask/planner/key_order.h"
#include "offered/core/fail.h"

namespace grille::masks {
namespace {

struct Keys {
  int64_t begin;
  int64_t end;
};

template <class KeysOf>
class Interval : public Node {
 public:
  Interval(std::string text, KeysOf keys_of) : text_(std::move(text)), keys_of_(keys_of) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, 1, [keys_of = keys_of_](Query query, Emitter& emitter) {
      const Keys keys = keys_of(query.position);
      emitter.add(keys.begin, keys.end);
    });
  }

  // Neither end of the run ever moves back.
  Runs seen_from(int64_t position) const override {
    return keys_between(keys_of_(position).begin, keys_of_(most_tokens).end);
  }

  std::string print(Spelling /*spelling*/) const override { return text_; }

 private:
  std::string text_;
  KeysOf keys_of_;
};

template <class KeysOf>
Mask interval(std::string text, KeysOf keys_of) {
  return make_mask<Interval<KeysOf>>(std::move(text), keys_of);
}

struct ChunkOf {
  int64_t size;
  Keys operator()(int64_t i) const {
    const int64_t begin = floor_divide(i, size) * size;
    return {begin, begin + size};
  }
};

class Chunks final : public Interval<ChunkOf> {
 public:
  explicit Chunks(int64_t size) : Interval(fmt::format("chunks({})", size), {size}), size_(size) {}

  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    for (int64_t edge = size_; edge < frame.keys; edge += size_) keys.add_barrier(origin + edge);
  }

 private:
  int64_t size_;
};

}  // namespace

Mask full() {
  return interval("full", [](int64_t) { return Keys{0, most_tokens}; });
}

Mask causal() {
  return interval("causal", [](int64_t i) { return Keys{0, i + 1}; });
}

Mask diagonal() {
  return interval("diagonal", [](int64_t i) { return Keys{i, i + 1}; });
}

Mask window(int64_t n) {
  check_at_least("window", "n", n, 1);
  return interval(fmt::format("window({})", n), [n](int64_t i) { return Keys{i - n + 1, i + 1}; });
}

Mask band(int64_t before, int64_t after) {
  check_at_least("band", "before", before, 0);
  check_at_least("band", "after", after, 0);
  return interval(fmt::format("band({}, {})", before, after),
                  [=](int64_t i) { return Keys{i - before, i + after + 1}; });
}

Mask prefix(int64_t n) {
  check_at_least("prefix", "n", n, 0);
  return interval(fmt::format("prefix({})", n), [n](int64_t) { return Keys{0, n}; });
}

Mask chunks(int64_t n) {
  check_at_least("chunks", "n", n, 1);
  return make_mask<Chunks>(n);
}

Mask block_causal(int64_t n) {
  check_at_least("block_causal", "n", n, 1);
  return interval(fmt::format("block_causal({})", n), [n](int64_t i) { return Keys{0, ChunkOf{n}(i).end}; });
}

}  // namespace grille::masks

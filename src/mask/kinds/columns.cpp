#include "mask/kinds/positional.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille::masks {
namespace {

/// Keeps the keys of the last query as bits, and flips those that begin or end on the way to the next.
class ColumnsRule final : public PositionalRule {
 public:
  ColumnsRule(const Frame& frame, std::span<const int64_t> begin, std::span<const int64_t> end)
      : PositionalRule(frame, 1 + frame.keys / 64), words_(divide_up(frame.keys, 64)) {
    for (int32_t key = 0; key < frame.keys; ++key) {
      flips_.emplace_back(begin[key], key);
      flips_.emplace_back(end[key], key);
    }
    std::ranges::sort(flips_);
  }

 private:
  void emit(Query query, Emitter& emitter) override {
    const auto flip = [&](int32_t key) { words_[key / 64] ^= uint64_t{1} << (key % 64); };
    while (done_ < flips_.size() && flips_[done_].first <= query.position) flip(flips_[done_++].second);
    while (done_ > 0 && flips_[done_ - 1].first > query.position) flip(flips_[--done_].second);
    emit_bits(words_, emitter);
  }

  std::vector<std::pair<int64_t, int32_t>> flips_;  // position, key
  size_t done_ = 0;
  std::vector<uint64_t> words_;
};

class Columns final : public Node {
 public:
  Columns(const Traits& traits, Lists begin, Lists end)
      : Node(traits), begin_(std::move(begin)), end_(std::move(end)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<ColumnsRule>(frame, begin_.row(frame.batch_row), end_.row(frame.batch_row));
  }

  std::string print(Spelling /*spelling*/) const override {
    return fmt::format("columns({}, {})", print_lists(begin_), print_lists(end_));
  }

 private:
  Lists begin_;
  Lists end_;
};

}  // namespace

Mask columns(Lists begin, Lists end) {
  Traits traits = traits_of("columns", begin);
  traits.include(traits_of("its end", end));
  for (int64_t row = 0; row < (traits.batch ? traits.batch->value : 1); ++row) {
    for (size_t key = 0; key < begin.row(row).size(); ++key) {
      check_at_least("columns", "a begin", begin.row(row)[key], 0);
      check_at_least("columns", "an end", end.row(row)[key], begin.row(row)[key]);
    }
  }
  return make_mask<Columns>(traits, std::move(begin), std::move(end));
}

}  // namespace grille::masks

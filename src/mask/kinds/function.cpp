// Masks given by a function.

#include <map>

#include "mask/kinds/positional.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille::masks {
namespace {

class Unprintable : public Node {
 public:
  using Node::Node;

  std::string print(Spelling spelling) const final {
    if (spelling == Spelling::text) return "matrix(<function>)";
    return fmt::format("matrix(<function {}>)", static_cast<const void*>(this));
  }
};

class ByPair final : public Unprintable {
 public:
  explicit ByPair(Predicate visible)
      : Unprintable({.varies_by_batch = true, .varies_by_head = true}), visible_(std::move(visible)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return positional_rule(frame, 16 * frame.keys, [this, frame](Query query, Emitter& emitter) {
      for (int64_t key = emitter.bounds.begin; key < emitter.bounds.end; ++key) {
        if (visible_(frame.batch_row, frame.head, query.position, key)) emitter.add(key, key + 1);
      }
    });
  }

 private:
  Predicate visible_;
};

class ByRowsRule final : public PositionalRule {
 public:
  ByRowsRule(const Frame& frame, const RowsFunction& function)
      : PositionalRule(frame, frame.keys), function_(function), words_per_row_(divide_up(frame.keys, 64)) {
    constexpr int64_t pairs_per_call = 1 << 20;
    rows_per_call_ =
        std::max<int64_t>(1, std::min(frame.queries, pairs_per_call / std::max<int64_t>(frame.keys, 1)));
  }

 private:
  // A call never reaches past the keys, since the function may index tables of that length. Reordered
  // queries come back to each band many times, so those keep all the bands.
  void emit(Query query, Emitter& emitter) override {
    const int64_t keys = frame().keys;
    const bool inside = query.position >= 0 && query.position < keys;
    const int64_t first = inside ? query.position / rows_per_call_ * rows_per_call_ : query.position;
    if (!bands_.contains(first)) {
      if (frame().order == nullptr) bands_.clear();
      const int64_t rows = inside ? std::min(rows_per_call_, keys - first) : 1;
      flags_.resize(rows * keys);
      function_.fill(frame().batch_row, frame().head, first, keys, flags_);
      std::vector<uint64_t>& words = bands_[first];
      words.resize(rows * words_per_row_);
      for (int64_t row = 0; row < rows; ++row)
        pack_bits(std::span(flags_).subspan(row * keys, keys), &words[row * words_per_row_]);
    }
    emit_bits(std::span(bands_[first]).subspan((query.position - first) * words_per_row_, words_per_row_),
              emitter);
  }

  const RowsFunction& function_;
  int64_t words_per_row_;
  int64_t rows_per_call_;
  std::vector<uint8_t> flags_;
  std::map<int64_t, std::vector<uint64_t>> bands_;  // by their first position
};

class ByRows final : public Unprintable {
 public:
  explicit ByRows(RowsFunction function)
      : Unprintable({.varies_by_batch = function.reads_batch, .varies_by_head = function.reads_head}),
        function_(std::move(function)) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<ByRowsRule>(frame, function_);
  }

 private:
  RowsFunction function_;
};

}  // namespace

Mask matrix(Predicate visible) {
  if (!visible) fail("matrix: the function is empty.");
  return make_mask<ByPair>(std::move(visible));
}

Mask matrix(RowsFunction function) {
  if (!function.fill) fail("matrix: the function is empty.");
  return make_mask<ByRows>(std::move(function));
}

}  // namespace grille::masks

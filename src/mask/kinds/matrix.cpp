#include <fmt/ostream.h>

#include <iomanip>

#include "mask/kinds/positional.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"

namespace grille::masks {
namespace {

class Matrix final : public Node {
 public:
  /// `shape` is [batch, heads, rows, keys].
  Matrix(const Traits& traits, const Shape& shape, std::span<const uint8_t> values, std::string file)
      : Node(traits), shape_(shape), words_per_row_(divide_up(shape[3], 64)), file_(std::move(file)) {
    const int64_t rows = shape[0] * shape[1] * shape[2];
    words_.resize(rows * words_per_row_);
    for (int64_t row = 0; row < rows; ++row)
      pack_bits(values.subspan(row * shape[3], shape[3]), &words_[row * words_per_row_]);
  }

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    const int64_t rows = shape_[2];
    if (rows != 1 && rows != frame.keys && rows != frame.queries) {
      fail(
          "matrix: the array has {} rows but there are {} queries and {} keys. It needs a row for each "
          "query.",
          rows, frame.queries, frame.keys);
    }
    const int64_t plane =
        (shape_[0] == 1 ? 0 : frame.batch_row) * shape_[1] + (shape_[1] == 1 ? 0 : frame.head);
    return positional_rule(frame, frame.keys, [this, plane, rows](Query query, Emitter& emitter) {
      int64_t row = rows == shape_[3] ? query.position : query.row;
      if (rows == 1) row = 0;
      if (row < 0 || row >= rows)
        fail("matrix: a query sits at position {}, outside its {} rows.", row, rows);
      emit_bits(words_of(plane * rows + row), emitter);
    });
  }

  std::string print(Spelling spelling) const override {
    if (spelling == Spelling::text && !file_.empty())
      return fmt::format("matrix({})", fmt::streamed(std::quoted(file_)));
    std::string text = "matrix(";
    print_axis(shape_[0] == 1 && shape_[1] == 1 ? 2 : 0, 0, text);
    return text + ")";
  }

 private:
  std::span<const uint64_t> words_of(int64_t row) const {
    return std::span(words_).subspan(row * words_per_row_, words_per_row_);
  }

  void print_axis(size_t axis, int64_t outer, std::string& text) const {
    text += '[';
    for (int64_t index = 0; index < shape_[axis]; ++index) {
      if (index > 0) text += ", ";
      if (axis == 3) {
        text += (words_of(outer)[index / 64] >> (index % 64) & 1) != 0 ? '1' : '0';
      } else {
        print_axis(axis + 1, outer * shape_[axis] + index, text);
      }
    }
    text += ']';
  }

  Shape shape_;
  int64_t words_per_row_;
  std::vector<uint64_t> words_;
  std::string file_;
};

}  // namespace

Mask matrix(const BoolArray& visible, std::string file) {
  return matrix(visible.shape, visible.values, std::move(file));
}

Mask matrix(const Shape& given, std::span<const uint8_t> visible, std::string file) {
  Shape shape = given;
  if (element_count(shape) != std::ssize(visible)) {
    fail("matrix: {} values do not fill the shape {}.", visible.size(), to_string(shape));
  }
  if (shape.size() < 2 || shape.size() > 4 || (shape.size() == 3 && shape[0] != 1)) {
    fail(
        "matrix: the array is {}. It must be [queries, keys] or [batch, heads, queries, keys], with 1 for an "
        "axis that is shared.",
        to_string(shape));
  }
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  if (visible.empty()) fail("matrix: the array is {}, which holds nothing.", to_string(given));
  Traits traits{.length = Traits::Size{shape[3], "matrix"},
                .varies_by_batch = shape[0] != 1,
                .varies_by_head = shape[1] != 1};
  if (traits.varies_by_batch) traits.batch = {shape[0], "matrix"};
  if (traits.varies_by_head) traits.heads = {shape[1], "matrix"};
  return make_mask<Matrix>(traits, shape, visible, std::move(file));
}

}  // namespace grille::masks

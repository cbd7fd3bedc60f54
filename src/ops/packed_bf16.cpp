#include <bit>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"
#include "offered/kernels/bf16.h"
#include "ops/packed_weights.h"

namespace grille {
namespace {

using kernels::Pair;
using kernels::square_pairs;
using kernels::square_side;

class PackedBf16 final : public PackedWeights {
 public:
  PackedBf16(std::span<const StoredRow> rows, int64_t inputs, DType dtype)
      : panel_pairs_(divide_up(inputs, square_side) * square_pairs),
        panels_(on_huge_pages({divide_up(std::ssize(rows), square_side), panel_pairs_}, DType::f32)) {
    auto* all = reinterpret_cast<Pair*>(panels_.bytes().data());
    parallel_ranges(std::ssize(rows), square_side, [&](int64_t begin, int64_t end) {
      std::vector<float> wide((end - begin) * inputs);
      for (int64_t output = begin; output < end; ++output)
        rows[output].read(dtype, std::span(wide).subspan((output - begin) * inputs, inputs));
      kernels::pack_bf16({{wide.data(), end - begin, inputs, inputs}, true},
                         all + begin / square_side * panel_pairs_);
    });
  }

  Tensor round_input(ConstMatrix in) const override { return kernels::pack_left_bf16({in}); }

  Tasks multiply(const Product& job) const override {
    return kernels::bf16_tasks(
        {.left = {job.in}, .out = job.out, .start = job.adds_to_out ? job.out : Matrix(), .bias = job.bias},
        job.rounded_in, pairs());
  }

  void read_row(int64_t output, std::span<float> out) const override {
    const Pair* own = pairs() + output / square_side * panel_pairs_ + output % square_side;
    for (int64_t input = 0; input < std::ssize(out); ++input) {
      const Pair pair = own[input / square_side * square_pairs + input % 16 * square_side];
      out[input] = std::bit_cast<float>(input % square_side < 16 ? pair << 16 : pair & 0xffff0000);
    }
  }

 private:
  const Pair* pairs() const { return reinterpret_cast<const Pair*>(panels_.bytes().data()); }

  int64_t panel_pairs_;
  Tensor panels_;
};

}  // namespace

std::shared_ptr<const PackedWeights> pack_for_bf16(std::span<const StoredRow> rows, int64_t inputs,
                                                   DType dtype) {
  return std::make_shared<PackedBf16>(rows, inputs, dtype);
}

}  // namespace grille

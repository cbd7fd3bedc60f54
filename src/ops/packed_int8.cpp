#include <bit>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"
#include "offered/kernels/int8.h"
#include "ops/packed_weights.h"

namespace grille {
namespace {

using kernels::int8_block;
using kernels::int8_strip_width;
using kernels::WeightBlock;

class PackedInt8 final : public PackedWeights {
 public:
  PackedInt8(std::span<const StoredRow> rows, int64_t inputs, DType dtype)
      : blocks_(divide_up(inputs, int8_block)),
        strips_(on_huge_pages(
            {divide_up(std::ssize(rows), int8_strip_width), blocks_, sizeof(WeightBlock) / sizeof(float)},
            DType::f32)) {
    auto* all = reinterpret_cast<WeightBlock*>(strips_.bytes().data());
    parallel_ranges(strips_.extent(0) * int8_strip_width, 4 * int8_strip_width,
                    [&](int64_t begin, int64_t end) {
                      std::vector<float> row(blocks_ * int8_block);
                      for (int64_t output = begin; output < end; ++output) {
                        // The last strip is filled up with outputs that nothing reads.
                        if (output < std::ssize(rows)) rows[output].read(dtype, std::span(row).first(inputs));
                        kernels::quantise_weights(row, output % int8_strip_width,
                                                  all + output / int8_strip_width * blocks_);
                      }
                    });
  }

  Tensor round_input(ConstMatrix in) const override { return kernels::quantise_inputs(in); }

  Tasks multiply(const Product& job) const override {
    return kernels::linear_int8({job.in, blocks(), job.bias, job.out, job.adds_to_out}, job.rounded_in);
  }

  void read_row(int64_t output, std::span<float> out) const override {
    const int64_t column = output % int8_strip_width;
    for (int64_t input = 0; input < std::ssize(out); ++input) {
      const WeightBlock& block = blocks()[output / int8_strip_width * blocks_ + input / int8_block];
      const int64_t step = input % int8_block / 4;
      out[input] = std::bit_cast<float>(block.scale_and_sum[column] & 0xffff0000) *
                   static_cast<float>(block.values[step][column][input % 4]);
    }
  }

 private:
  const WeightBlock* blocks() const { return reinterpret_cast<const WeightBlock*>(strips_.bytes().data()); }

  int64_t blocks_;  // in a strip
  Tensor strips_;
};

}  // namespace

std::shared_ptr<const PackedWeights> pack_for_int8(std::span<const StoredRow> rows, int64_t inputs,
                                                   DType dtype) {
  return std::make_shared<PackedInt8>(rows, inputs, dtype);
}

}  // namespace grille

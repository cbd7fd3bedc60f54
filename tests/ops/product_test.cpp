#include "offered/kernels/product.h"

#include <gtest/gtest.h>

#include <cmath>

#include "grille/ops/tape.h"
#include "ops/reference.h"
#include "support/thread_count.h"

namespace grille {
namespace {

using namespace testing;

TEST(Product, AgreesWithFloat64InEveryLayoutAndOnAnyThreads) {
  Random random(52);
  for (int round = 0; round < 16; ++round) {
    const auto size = [&](int64_t large) {
      return random.between(1, random.between(0, 2) == 0 ? large : 40);
    };
    const int64_t rows = size(250);
    const int64_t depth = round == 1 ? 131 : size(600);
    // A transposed left operand of little depth takes the widest blocks.
    const int64_t columns = round == 1 ? 1100 : size(300);
    const bool left_flips = round % 2 == 1;
    const bool right_flips = round % 4 >= 2;
    Tensor left =
        random_tensor(random, left_flips ? Shape{depth, rows} : Shape{rows, depth}, 1 / std::sqrt(depth));
    Tensor right = random_tensor(random, right_flips ? Shape{columns, depth} : Shape{depth, columns});
    Tensor start = random_tensor(random, {rows, columns});
    const Tensor bias = random_tensor(random, {columns});
    const std::vector<double> expected =
        reference_product({matrix_of(left), left_flips}, {matrix_of(right), right_flips});
    std::vector<double> total(expected.size());
    for (size_t at = 0; at < total.size(); ++at)
      total[at] = start.floats()[at] + bias.floats()[at % columns] + expected[at] / 2;
    on_every_target([&] {
      std::vector<Tensor> outs;
      for (const int count : {1, 3}) {
        const ThreadCountScope threads(count);
        Tensor& out = outs.emplace_back(Tensor::empty({rows, columns}));
        kernels::product({{matrix_of(left), left_flips},
                          {matrix_of(right), right_flips},
                          matrix_of(out),
                          matrix_of(start),
                          bias.floats().data(),
                          0.5F});
      }
      EXPECT_LT(largest_difference(outs[0].floats(), total), 3e-6) << round;
      EXPECT_TRUE(same_bits(outs[0].floats(), outs[1].floats()));
    });
  }
}

TEST(Product, GivesNarrowWeightsTheBitsOfTheirWidenedCopy) {
  Random random(2);
  for (int round = 0; round < 4; ++round) {
    Tensor narrow = Tensor::empty({301, 301}, round < 2 ? DType::bf16 : DType::f16);
    // Clearing the exponent's highest bit leaves finite numbers, subnormal ones among them.
    for (std::byte& byte : narrow.bytes()) byte = static_cast<std::byte>(random.bits() & 0xbf);
    Tensor wide = narrow.to_f32();
    Tensor left = random_tensor(random, {9, 290});
    const kernels::Operand rights[] = {
        {{reinterpret_cast<const float*>(narrow.bytes().data()), 301, 301, 301},
         round % 2 == 1,
         narrow.dtype()},
        {matrix_of(wide), round % 2 == 1}};
    on_every_target([&] {
      std::vector<Tensor> outs;
      for (const kernels::Operand& right : rights)
        kernels::product({{matrix_of(left)},
                          right.slice_rows(3, 290).slice_columns(5, 283),
                          matrix_of(outs.emplace_back(Tensor::empty({9, 283})))});
      EXPECT_TRUE(same_bits(outs[0].floats(), outs[1].floats())) << round;
    });
  }
}

}  // namespace
}  // namespace grille

#include "grille/ops/linear.h"

#include <array>
#include <cmath>
#include <cstring>

#include "grille/ops/tape.h"
#include "ops/reference.h"
#include "support/files.h"

namespace grille {
namespace {

using namespace testing;

// Any finite bit pattern below 1 in size, with f16's denormal numbers among them.
Tensor random_weights(Random& random, const Shape& shape, DType dtype) {
  if (dtype == DType::f32) return random_tensor(random, shape, 0.3);
  Tensor weights = Tensor::empty(shape, dtype);
  for (int64_t index = 0; index < weights.size(); ++index) {
    const int64_t size = dtype == DType::f16 ? random.between(0, 0x3bff) : random.between(0x3c00, 0x3f7f);
    const auto bits = static_cast<uint16_t>(size | random.between(0, 1) << 15);
    std::memcpy(&weights.bytes()[2 * index], &bits, 2);
  }
  return weights;
}

TEST(Linear, AgreesWithFloat64InEveryTypeAndShape) {
  Random random(31);
  for (int round = 0; round < 24; ++round) {
    const int64_t rows = round == 0 ? 401 : 1 + round % 14;
    const int64_t inputs = round % 4 == 1 ? 1100 : random.between(1, 40);
    const int64_t outputs = random.between(1, round % 4 == 2 ? 900 : 90);
    const bool transposed = round % 5 == 0;
    const bool add = round % 2 == 0;
    const Tensor stored = random_weights(random, transposed ? Shape{inputs, outputs} : Shape{outputs, inputs},
                                         static_cast<DType>(round % 3));
    const Tensor wide = stored.to_f32();
    const Tensor bias = round % 7 < 3 ? random_tensor(random, {outputs}) : Tensor();
    Tensor in = random_tensor(random, {rows, inputs}, 1 / std::sqrt(inputs));
    const Tensor before = random_tensor(random, {rows, outputs});
    std::vector<double> expected(rows * outputs);
    const float* weights = wide.floats().data();
    for (int64_t at = 0; at < rows * outputs; ++at) {
      const int64_t output = at % outputs;
      const float* x = matrix_of(in).row(at / outputs);
      double sum = (add ? before.floats()[at] : 0.0) + (bias.defined() ? bias.floats()[output] : 0.0);
      for (int64_t input = 0; input < inputs; ++input) {
        sum += static_cast<double>(x[input]) *
               weights[transposed ? input * outputs + output : output * inputs + input];
      }
      expected[at] = sum;
    }
    std::vector<Linear> packings;
    on_every_target([&] { packings.emplace_back(Linear::Part{stored, bias, transposed}); });
    on_every_target([&] {
      for (const Linear& linear : {packings.front(), packings.back()}) {
        Tensor out = before.clone();
        add ? linear.add(matrix_of(in), matrix_of(out)) : linear.apply(matrix_of(in), matrix_of(out));
        EXPECT_LT(largest_difference(out.floats(), expected), 2e-6) << round;
      }
    });
  }
}

TEST(Linear, GivesARowTheSameBitsInAnyBatch) {
  Random random(32);
  const Linear linear(Linear::Part{random_tensor(random, {70, 600})});
  Tensor in = random_tensor(random, {20, 600});
  on_every_target([&] {
    Tensor together = Tensor::empty({20, 70});
    Tensor apart = Tensor::empty({20, 70});
    linear.apply(matrix_of(in), matrix_of(together));
    for (int row = 0; row < 20; ++row)
      linear.apply(matrix_of(in).slice_rows(row, 1), matrix_of(apart).slice_rows(row, 1));
    EXPECT_TRUE(same_bits(together.floats(), apart.floats()));
  });
}

TEST(Linear, JoinsPartsOfDifferentTypesAndServesAsATable) {
  Random random(33);
  const Tensor first = random_weights(random, {3, 5}, DType::bf16);
  const Tensor second = random_tensor(random, {4, 5});
  const Linear linear(std::array{Linear::Part{first}, Linear::Part{.weight = second, .first = 2}});
  ASSERT_EQ(linear.outputs(), 5);
  Tensor rows = Tensor::zeros({2, 5});
  linear.add_row(2, rows.rows(0, 1).floats());
  linear.add_row(3, rows.rows(1, 2).floats());
  EXPECT_TRUE(same_bits(rows.rows(0, 1).floats(), first.rows(2, 3).to_f32().floats()));
  EXPECT_TRUE(same_bits(rows.rows(1, 2).floats(), second.rows(2, 3).floats()));
  EXPECT_TRUE(fails_with("no row 5", [&] { linear.add_row(5, rows.rows(0, 1).floats()); }));
}

}  // namespace
}  // namespace grille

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
  const std::array parts{Linear::Part{random_tensor(random, {70, 600})}};
  Tensor in = random_tensor(random, {20, 600});
  for (const Precision precision : {Precision::f32, Precision::bf16, Precision::int8})
    on_every_target([&] {
      const Linear linear(parts, precision);
      Tensor together = Tensor::empty({20, 70});
      Tensor apart = Tensor::empty({20, 70});
      linear.apply(matrix_of(in), matrix_of(together));
      for (int row = 0; row < 20; ++row)
        linear.apply(matrix_of(in).slice_rows(row, 1), matrix_of(apart).slice_rows(row, 1));
      EXPECT_TRUE(same_bits(together.floats(), apart.floats()));
    });
}

/// in W^T in f64, with the weights as `linear` holds them.
std::vector<double> product_with_held_weights(const Linear& linear, ConstMatrix in) {
  std::vector<double> sums(in.rows * linear.outputs());
  for (int64_t output = 0; output < linear.outputs(); ++output) {
    std::vector<float> weights(in.columns);
    linear.add_row(output, weights);
    for (int64_t at = 0; at < in.rows * in.columns; ++at)
      sums[at / in.columns * linear.outputs() + output] +=
          static_cast<double>(in.row(at / in.columns)[at % in.columns]) * weights[at % in.columns];
  }
  return sums;
}

// Whole numbers that span 255 in each block are inputs that lose nothing.
TEST(Int8, IsExactOnInputsThatItCanHold) {
  Random random(34);
  for (int round = 0; round < 24; ++round) {
    const int64_t rows = round == 0 ? 401 : 1 + round % 9 + round % 2 * 30;
    const int64_t inputs = 64 * random.between(0, 4) + random.between(2, 64);
    const int64_t outputs = random.between(1, 90);
    const bool transposed = round % 5 == 0;
    const Tensor bias = random_tensor(random, {outputs});
    const std::array parts{
        Linear::Part{random_weights(random, transposed ? Shape{inputs, outputs} : Shape{outputs, inputs},
                                    static_cast<DType>(round % 3)),
                     bias, transposed}};
    Tensor in = Tensor::empty({rows, inputs});
    int64_t lowest = 0;
    for (int64_t at = 0; at < in.size(); ++at) {
      const int64_t place = at % inputs % 64;
      if (place == 0) lowest = -random.between(0, 255);
      in.floats()[at] =
          static_cast<float>(lowest + (place < 2 ? 255 * place : random.between(0, 255))) / 1024;
    }
    const Tensor before = random_tensor(random, {rows, outputs});
    const Linear linear(parts, Precision::int8);
    std::vector<double> expected = product_with_held_weights(linear, matrix_of(in));
    for (int64_t at = 0; at < rows * outputs; ++at)
      expected[at] += bias.floats()[at % outputs] + (round % 2 == 0 ? before.floats()[at] : 0.0);
    on_every_target([&] {
      Tensor out = before.clone();
      round % 2 == 0 ? linear.add(matrix_of(in), matrix_of(out))
                     : linear.apply(matrix_of(in), matrix_of(out));
      EXPECT_LT(largest_difference(out.floats(), expected), 2e-6) << round;
    });
  }
}

// The largest inputs meet each pattern of eight weights of -1, 0 and 1, where x86's 16-bit sums would
// overflow.
TEST(Int8, NeverSaturates) {
  Tensor weights = Tensor::zeros({6561, 8});
  for (int64_t output = 0; output < 6561; ++output) {
    for (int64_t input = 0, digits = output; input < 8; ++input, digits /= 3)
      weights.floats()[8 * output + input] =
          static_cast<float>(digits % 3 - 1) * (1 + static_cast<float>(output) / 6561);
  }
  Tensor in = Tensor::from({1, 8}, std::vector<float>(8, 1));
  on_every_target([&] {
    const Linear linear(std::array{Linear::Part{weights}}, Precision::int8);
    Tensor out = Tensor::empty({1, 6561});
    linear.apply(matrix_of(in), matrix_of(out));
    EXPECT_LT(largest_difference(out.floats(), product_with_held_weights(linear, matrix_of(in))), 4e-6);
  });
}

TEST(Int8, StaysNearF32BesideAHugeInputAndPassesOnWhatIsNotFinite) {
  Random random(35);
  Tensor weights = random_tensor(random, {40, 1024}, 1.0 / 32);
  Tensor in = random_tensor(random, {4, 1024});
  for (int64_t output = 0; output < 40; ++output) matrix_of(weights).row(output)[7] = 0;
  matrix_of(weights).row(39)[100] = NAN;
  matrix_of(in).row(1)[7] = 100;
  matrix_of(in).row(2)[500] = NAN;
  matrix_of(in).row(3)[500] = INFINITY;
  const std::array parts{Linear::Part{weights}};
  const std::vector<double> exact = product_with_held_weights(Linear(parts), matrix_of(in));
  on_every_target([&] {
    Tensor out = Tensor::empty({4, 40});
    Linear(parts, Precision::int8).apply(matrix_of(in), matrix_of(out));
    // The outputs are about 1. One scale for the second row would be off by 0.11 on average.
    for (int64_t at = 0; at < 160; ++at) {
      if (at >= 80 || at % 40 == 39)
        EXPECT_TRUE(std::isnan(out.floats()[at])) << at;
      else
        EXPECT_NEAR(out.floats()[at], exact[at], at < 40 ? 0.05 : 0.12) << at;
    }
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

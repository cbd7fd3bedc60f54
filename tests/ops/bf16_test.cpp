#include "offered/kernels/bf16.h"

#include <array>
#include <bit>
#include <cmath>

#include "grille/mask/parse.h"
#include "grille/ops/attention.h"
#include "grille/ops/linear.h"
#include "grille/ops/tape.h"
#include "ops/reference.h"
#include "support/files.h"
#include "support/random_mask.h"
#include "support/thread_count.h"

namespace grille {
namespace {

using namespace testing;

/// To 8 significant bits, by arithmetic.
Tensor rounded(const Tensor& tensor) {
  Tensor result = tensor.clone();
  for (float& value : result.floats()) {
    int exponent = 0;
    const float fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
  }
  return result;
}

TEST(Bf16, RoundsToNearestAndTiesToEven) {
  Tensor values = Tensor::from({1, 7}, std::array{1 + 0x1p-8F, 1 + 0x3p-8F, -1 - 0x1.1p-8F, 0.0F, -INFINITY,
                                                  3.4e38F, std::bit_cast<float>(0x7fffffff)});
  on_every_target([&] {
    Tensor own = values.clone();
    kernels::round_to_bf16(matrix_of(own));
    EXPECT_TRUE(same_bits(own.floats().first(6),
                          std::array{1.0F, 1 + 0x1p-6F, -1 - 0x1p-7F, 0.0F, -INFINITY, INFINITY}));
    EXPECT_TRUE(std::isnan(own.floats()[6]));
  });
}

TEST(Bf16, AProductIsThatOfItsRoundedOperandsInEveryLayoutAndOnAnyThreads) {
  Random random(61);
  for (int round = 0; round < 16; ++round) {
    const auto size = [&](int number, int64_t large) {
      return random.between(1, round % 3 == number ? large : 50);
    };
    const int64_t rows = size(0, 250);
    const int64_t depth = size(1, 1200);
    const int64_t columns = size(2, 400);
    const bool left_flips = round % 2 == 1;
    const bool right_flips = round % 4 >= 2;
    Tensor left =
        random_tensor(random, left_flips ? Shape{depth, rows} : Shape{rows, depth}, 1 / std::sqrt(depth));
    Tensor right = random_tensor(random, right_flips ? Shape{columns, depth} : Shape{depth, columns});
    Tensor start = random_tensor(random, {rows, columns});
    const Tensor bias = random_tensor(random, {columns});
    std::array narrow{rounded(left), rounded(right)};
    std::vector<double> expected =
        reference_product({matrix_of(narrow[0]), left_flips}, {matrix_of(narrow[1]), right_flips});
    for (size_t at = 0; at < expected.size(); ++at)
      expected[at] = start.floats()[at] + bias.floats()[at % columns] + expected[at] / 2;
    std::vector<uint16_t> halves;
    for (const float value : narrow[1].floats()) halves.push_back(std::bit_cast<uint32_t>(value) >> 16);
    kernels::Operand stored{matrix_of(right), right_flips, DType::bf16};
    stored.stored.data = reinterpret_cast<const float*>(halves.data());
    on_every_target([&] {
      std::vector<Tensor> outs;
      for (const int count : {1, 3}) {
        const ThreadCountScope threads(count);
        kernels::product_bf16({{matrix_of(left), left_flips},
                               count == 1 ? kernels::Operand{matrix_of(right), right_flips} : stored,
                               matrix_of(outs.emplace_back(Tensor::empty({rows, columns}))),
                               matrix_of(start),
                               bias.floats().data(),
                               0.5F});
      }
      EXPECT_LT(largest_difference(outs[0].floats(), expected), 3e-6) << round;
      EXPECT_TRUE(same_bits(outs[0].floats(), outs[1].floats()));
    });
  }
}

TEST(Bf16, PackedWeightsAreTheRoundedOnes) {
  Random random(62);
  const Tensor weights = random_tensor(random, {75, 600}, 0.04);
  Tensor in = random_tensor(random, {35, 600});
  std::array narrow{rounded(in), rounded(weights)};
  const std::vector<double> expected =
      reference_product({matrix_of(narrow[0])}, {matrix_of(narrow[1]), true});
  on_every_target([&] {
    const Linear linear(std::array{Linear::Part{weights}}, Precision::bf16);
    Tensor out = Tensor::empty({35, 75});
    linear.apply(matrix_of(in), matrix_of(out));
    EXPECT_LT(largest_difference(out.floats(), expected), 3e-6);
    std::vector<float> row(600);
    linear.add_row(70, row);
    EXPECT_TRUE(same_bits(row, narrow[1].rows(70, 71).floats()));
  });
}

/// The output and the three gradients, from q, k, v and the output's gradient.
std::array<Tensor, 4> both_passes(const std::array<Tensor, 4>& x, const Plan& plan, Precision precision) {
  std::array<Tensor, 4> results;
  for (int at = 0; at < 4; ++at) results[at] = Tensor::empty(x[(at + 3) % 4].shape());
  std::vector<float> saved(2 * plan.heads() * plan.queries());
  const ScoreTerms terms{.alibi = std::vector<float>(plan.heads(), 0.01F)};
  const AttentionProblem problem{.plan = &plan,
                                 .q = heads_view(x[0]),
                                 .k = heads_view(x[1]),
                                 .v = heads_view(x[2]),
                                 .out = heads_view(results[0]),
                                 .terms = &terms,
                                 .saved = saved,
                                 .precision = precision};
  attention({&problem, 1});
  attention_backward(
      problem,
      {heads_view(x[3]), {}, heads_view(results[1]), heads_view(results[2]), heads_view(results[3])});
  return results;
}

// Weights and their gradients are rounded to 8 bits. A pair that was wrongly shown or hidden costs far more.
TEST(Bf16, AttentionAndItsGradientsAreThoseOfF32WithinTheRounding) {
  Random random(63);
  for (int round = 0; round < 40; ++round) {
    const int64_t keys = random.between(32, round % 4 == 0 ? 330 : 110);
    const Extent extent{round % 3 == 0 ? random.between(32, keys) : keys, keys, 1, 2};
    const int64_t dim = random.between(1, round == 1 ? 512 : 70);
    const int64_t value_dim = random.between(1, round == 2 ? 512 : 70);
    const std::array x{rounded(random_tensor(random, {1, 2, extent.queries, dim})),
                       rounded(random_tensor(random, {1, 1, keys, dim})),
                       rounded(random_tensor(random, {1, 1, keys, value_dim})),
                       rounded(random_tensor(random, {1, 2, extent.queries, value_dim}))};
    const Plan plan(parse_mask(random_mask(random, extent).text), extent);
    const std::array exact = both_passes(x, plan, Precision::f32);
    on_every_target([&] {
      const std::array ours = both_passes(x, plan, Precision::bf16);
      for (int part = 0; part < 4; ++part) {
        const std::vector<double> wide(exact[part].floats().begin(), exact[part].floats().end());
        double largest = 1;
        for (const double value : wide) largest = std::max(largest, std::abs(value));
        EXPECT_LT(largest_difference(ours[part].floats(), wide), largest / 128) << round << ", part " << part;
      }
    });
  }
}

TEST(Bf16, WhatIsNotFiniteReachesOnlyThePairsThatShowIt) {
  Random random(64);
  const Plan plan(masks::window(9), {150, 150, 1, 1});
  for (int spoiled = 0; spoiled < 4; ++spoiled) {
    std::array<Tensor, 4> x;
    for (Tensor& own : x) own = rounded(random_tensor(random, {1, 1, 150, 20}));
    x[spoiled].floats()[70 * 20] = NAN;
    const std::array exact = both_passes(x, plan, Precision::f32);
    on_every_target([&] {
      const std::array ours = both_passes(x, plan, Precision::bf16);
      for (int part = 0; part < 4; ++part) {
        const std::vector<double> wide(exact[part].floats().begin(), exact[part].floats().end());
        EXPECT_LT(largest_difference(ours[part].floats(), wide), 0.02) << spoiled << ", part " << part;
      }
    });
  }
}

}  // namespace
}  // namespace grille

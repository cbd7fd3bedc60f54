#include "grille/ops/rowwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/reference.h"
#include "support/files.h"

namespace grille {
namespace {

using namespace testing;

Matrix one_row(Tensor& tensor) {
  return {tensor.floats().data(), 1, tensor.size(), tensor.size()};
}

Value as_value(Tensor& tensor) {
  return std::make_shared<Variable>(Variable{{std::make_shared<Tensor>(tensor), one_row(tensor)}});
}

TEST(Activations, AgreeWithTheirFormulasOverTheWholeRange) {
  const std::vector<std::pair<Activation, double (*)(double)>> formulas = {
      {Activation::silu, [](double x) { return x / (1 + std::exp(-x)); }},
      {Activation::gelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {Activation::gelu_tanh,
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       }},
      {Activation::relu, [](double x) { return std::max(x, 0.0); }}};
  std::vector<float> inputs = {-1e30F, -200, 200, 1e30F, NAN};
  for (int step = -800; step <= 800; ++step) inputs.push_back(static_cast<float>(step) / 100);
  for (const auto& entry : formulas) {
    std::vector<double> expected(inputs.size());
    std::ranges::transform(inputs, expected.begin(), entry.second);
    on_every_target([&] {
      Tensor x = Tensor::from({std::ssize(inputs)}, inputs);
      Tape tape;
      activate(tape, entry.first, as_value(x));
      EXPECT_LT(largest_difference(x.floats(), expected), 1.5e-6);
    });
  }
}

TEST(Norm, TreatsEachGroupOfColumnsOnItsOwn) {
  Random random(41);
  constexpr int width = 21;
  const Tensor in = random_tensor(random, {2 * width}, 3);
  const auto random_weight = [&] {
    return std::make_shared<Parameter>(Parameter{"", random_tensor(random, {width})});
  };
  for (const NormKind kind : {NormKind::rms, NormKind::layer}) {
    const Norm norm{kind, 0.1F, random_weight(), random_weight()};
    std::vector<double> expected;
    for (const auto group : {in.floats().first(width), in.floats().last(width)}) {
      double mean = 0;
      double variance = 0;
      for (const double x : group) mean += kind == NormKind::layer ? x / width : 0;
      for (const double x : group) variance += (x - mean) * (x - mean) / width;
      for (int d = 0; d < width; ++d) {
        expected.push_back((group[d] - mean) / std::sqrt(variance + 0.1) * norm.gain->value.floats()[d] +
                           norm.bias->value.floats()[d]);
      }
    }
    on_every_target([&] {
      Tensor x = in.clone();
      Tape tape;
      const Value out = normalize(tape, as_value(x), norm);
      EXPECT_LT(largest_difference({out->value.view.data, 2 * width}, expected), 1e-6);
    });
  }
}

TEST(Rotation, TurnsEachColumnWithTheOneHalfAHeadAway) {
  const Rotation rotation(std::array{std::numbers::pi_v<float> / 4, 0.0F}, std::array<int64_t, 1>{2});
  on_every_target([&] {
    Tensor x = Tensor::from({8}, std::array<float, 8>{1, 2, 3, 4, 5, 6, 7, 8});
    rotation.apply(one_row(x));
    EXPECT_LT(largest_difference(x.floats(), std::array<double, 8>{-3, 2, 1, 4, -7, 6, 5, 8}), 1e-6);
  });
}

TEST(LogSumExp, HoldsItsPrecisionOverAVocabulary) {
  Random random(42);
  Tensor logits = random_tensor(random, {50257}, 3);
  double total = 0;
  for (float& logit : logits.floats()) total += std::exp(static_cast<double>(logit -= 100));
  on_every_target([&] { EXPECT_NEAR(log_sum_exp(logits.floats()), std::log(total), 1e-6); });
}

TEST(Dropout, DropsItsShareWithNoPatternAcrossRowsOrColumns) {
  constexpr int64_t side = 300;
  Tape tape;
  const Value x = tape.variable(side, side);
  std::vector<uint64_t> streams;
  for (int64_t row = 0; row < side; ++row) {
    std::fill_n(x->value.view.row(row), side, 1.0F);
    streams.push_back(mix(1, row));
  }
  drop_out(tape, x, 0.25, streams);
  int64_t dropped = 0;
  int64_t scaled = 0;
  for (int64_t row = 0; row < side; ++row) {
    const std::span<const float> values(x->value.view.row(row), side);
    dropped += std::ranges::count(values, 0.0F);
    scaled += std::ranges::count(values, 4.0F / 3);
  }
  EXPECT_NEAR(static_cast<double>(dropped) / (side * side), 0.25, 0.0045);
  EXPECT_EQ(scaled, side * side - dropped);

  double mean = 0;
  double across = 0;
  double down = 0;
  for (int64_t at = 0; at < side * side; ++at) {
    const auto offset = [&](int64_t index) {
      return x->value.view.row(index / side % side)[index % side] - 1.0;
    };
    mean += offset(at) / (side * side);
    across += offset(at) * offset(at + 1) / (side * side);
    down += offset(at) * offset(at + side) / (side * side);
  }
  EXPECT_NEAR(mean, 0, 0.006);
  EXPECT_NEAR(across, 0, 0.004);
  EXPECT_NEAR(down, 0, 0.004);
}

}  // namespace
}  // namespace grille

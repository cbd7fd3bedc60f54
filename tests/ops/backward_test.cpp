// tests/python compares every gradient with PyTorch's in float64. These run the same code under the
// sanitizers.

#include <array>
#include <cmath>

#include "grille/mask/parse.h"
#include "grille/ops/attention.h"
#include "ops/reference.h"
#include "support/files.h"
#include "support/random_mask.h"

namespace grille {
namespace {

using namespace testing;

double inner_product(const Tensor& left, const Tensor& right) {
  double sum = 0;
  for (int64_t at = 0; at < left.size(); ++at)
    sum += static_cast<double>(left.floats()[at]) * right.floats()[at];
  return sum;
}

enum Input : uint8_t {
  q_input,
  k_input,
  v_input,
  bias_input,
  table_input,
  gain_input,
  sinks_input,
  input_count
};
using Inputs = std::array<Tensor, input_count>;

/// Returns out . d_out, and fills in `gradients` unless it is null.
double objective(const Inputs& x, const Plan& plan, const Tensor& d_out, Inputs* gradients) {
  const auto table = [](const Tensor& t) {
    return ConstMatrix{t.floats().data(), t.extent(0), t.extent(1), t.extent(1)};
  };
  const ConstHeads bias = heads_view(x[bias_input]);
  const ScoreTerms terms{.softcap = 3,
                         .alibi = std::vector<float>(plan.heads(), 0.02F),
                         .relative_bias = table(x[table_input]),
                         .bias = {bias.data,
                                  {bias.batch, bias.heads, bias.length, bias.dim},
                                  {bias.batch_stride, bias.head_stride, bias.row_stride, 1}},
                         .sinks = {x[sinks_input].floats().begin(), x[sinks_input].floats().end()},
                         .relative_gain = table(x[gain_input]),
                         .dropout = 0.2};
  const Tensor out = Tensor::empty(d_out.shape());
  std::vector<float> saved(2 * plan.batch() * plan.heads() * plan.queries());
  const AttentionProblem problem{&plan,
                                 heads_view(x[q_input]),
                                 heads_view(x[k_input]),
                                 heads_view(x[v_input]),
                                 heads_view(out),
                                 {},
                                 &terms,
                                 saved};
  attention({&problem, 1});
  if (gradients != nullptr) {
    Inputs& d = *gradients;
    for (int input = 0; input < input_count; ++input) d[input] = Tensor::empty(x[input].shape());
    attention_backward(problem, {heads_view(d_out),
                                 {},
                                 heads_view(d[q_input]),
                                 heads_view(d[k_input]),
                                 heads_view(d[v_input]),
                                 d[bias_input].floats(),
                                 d[table_input].floats(),
                                 d[gain_input].floats(),
                                 d[sinks_input].floats()});
  }
  return inner_product(out, d_out);
}

TEST(AttentionBackward, GivesTheSlopeAlongARandomDirectionOfEachInput) {
  Random random(51);
  for (int round = 0; round < 12; ++round) {
    const int64_t length = random.between(2, round % 4 == 0 ? 220 : 70);
    const int64_t dim = random.between(1, 70);
    const Plan plan(parse_mask(random_mask(random, {length, length, 2, 2}).text) | masks::diagonal(),
                    {length, length, 2, 2});
    const auto some = [&](int64_t size) { return random.uniform() < 0.7 ? size : 1; };
    const std::array<Shape, input_count> shapes = {Shape{2, 2, length, dim},
                                                   {2, 1, length, dim},
                                                   {2, 1, length, 5},
                                                   {some(2), some(2), some(length), some(length)},
                                                   {2, 7},
                                                   {2, 41},
                                                   {2}};
    Inputs x;
    for (int input = 0; input < input_count; ++input) x[input] = random_tensor(random, shapes[input]);
    const Tensor d_out = random_tensor(random, {2, 2, length, 5});
    Inputs directions;
    std::array<double, input_count> slopes{};
    for (int input = 0; input < input_count; ++input) {
      directions[input] = random_tensor(random, shapes[input]);
      for (const float step : {0.01F, -0.01F}) {
        Inputs moved = x;
        moved[input] = x[input].clone();
        for (int64_t at = 0; at < x[input].size(); ++at)
          moved[input].floats()[at] += step * directions[input].floats()[at];
        slopes[input] += objective(moved, plan, d_out, nullptr) / (2 * step);
      }
    }
    on_every_target([&] {
      Inputs gradients;
      objective(x, plan, d_out, &gradients);
      for (int input = 0; input < input_count; ++input) {
        EXPECT_NEAR(inner_product(gradients[input], directions[input]), slopes[input], 0.01)
            << round << ", input " << input;
      }
    });
  }
}

}  // namespace
}  // namespace grille

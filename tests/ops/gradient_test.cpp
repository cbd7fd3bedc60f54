#include <cmath>

#include "grille/mask/parse.h"
#include "grille/ops/pair_scores.h"
#include "grille/ops/projection.h"
#include "grille/ops/ragged_attention.h"
#include "grille/ops/rowwise.h"
#include "ops/reference.h"
#include "support/files.h"

namespace grille {
namespace {

using namespace testing;

/// Compares each operation's gradients with central differences of a fixed random sum of its outputs.
class Gradient : public ::testing::Test {
 protected:
  Weight weight(const Shape& shape, double deviation = 1) {
    return weights.emplace_back(std::make_shared<Parameter>(Parameter{
        std::to_string(weights.size()), random_tensor(random, shape, deviation), Tensor::zeros(shape)}));
  }

  /// An input is the rows of a table, so that its gradient lands there.
  static Value input(Tape& tape, const Weight& table) {
    Value x =
        std::make_shared<Variable>(Variable{tape.zeros(table->value.extent(0), table->value.extent(1))});
    std::vector<int64_t> rows(x->rows());
    for (size_t row = 0; row < rows.size(); ++row) rows[row] = static_cast<int64_t>(row);
    add_embeddings(tape, x, {table}, rows);
    return x;
  }

  void check_loss(const std::function<double(Tape&)>& loss) {
    on_every_target([&] {
      for (const Weight& each : weights) std::ranges::fill(each->gradient.floats(), 0.0F);
      Tape tape(true);
      loss(tape);
      tape.backward();
      tape.set_recording(false);
      for (const Weight& each : weights) {
        EXPECT_EQ(each->pending, 0);
        for (int64_t index = 0; index < each->value.size(); index += 1 + each->value.size() / 29) {
          float& value = each->value.floats()[index];
          const float was = value;
          const auto at = [&](float step) {
            value = was + step;
            const double result = loss(tape);
            value = was;
            return result;
          };
          constexpr float step = 1.0F / 64;
          const double slope = (8 * (at(step) - at(-step)) - (at(2 * step) - at(-2 * step))) / (12 * step);
          EXPECT_NEAR(each->gradient.floats()[index], slope, 1e-3 * (1 + std::abs(slope)))
              << each->name << "[" << index << "]";
        }
      }
    });
  }

  void check(const std::function<Value(Tape&)>& operation) {
    check_loss([&](Tape& tape) {
      const Value out = operation(tape);
      out->gradient = tape.buffer(out->rows(), out->columns());
      Random factors(5);
      double sum = 0;
      for (int64_t row = 0; row < out->rows(); ++row) {
        for (int64_t column = 0; column < out->columns(); ++column)
          sum += double{out->value.view.row(row)[column]} *
                 (out->gradient.view.row(row)[column] = static_cast<float>(factors.normal()));
      }
      return sum;
    });
  }

  Random random{51};
  std::vector<Weight> weights;
};

TEST_F(Gradient, OfAProjectionWithABiasAndAResidual) {
  const Weight x = weight({7, 19});
  const Projection projection{weight({19, 19}, 0.3), weight({19})};
  check([&](Tape& tape) {
    const Value in = input(tape, x);
    return project(tape, project(tape, in, projection), projection, in);
  });
}

TEST_F(Gradient, OfPartsOfAFusedProjectionUnderLora) {
  const Weight x = weight({5, 6});
  for (const bool transposed : {false, true}) {
    const Projection projection{weight(transposed ? Shape{6, 12} : Shape{12, 6}),
                                weight({12}),
                                transposed,
                                {{1, 3}, {7, 4}},
                                weight({2, 6}),
                                weight({12, 2}),
                                0.7F};
    check([&](Tape& tape) { return project(tape, input(tape, x), projection); });
  }
}

TEST_F(Gradient, OfEmbeddingsWithRepeatedRows) {
  const Weight x = weight({4, 5});
  const Weight table = weight({3, 5});
  check([&](Tape& tape) {
    Value sum = input(tape, x);
    add_embeddings(tape, sum, {table}, {2, -1, 2, 0}, 1.5F);
    return sum;
  });
}

TEST_F(Gradient, OfNormsWhoseOutputIsFreedAndRecomputed) {
  const Weight x = weight({3, 42});
  const Projection projection{weight({42, 42}, 0.1)};
  for (const NormKind kind : {NormKind::rms, NormKind::layer}) {
    const Norm norm{kind, 0.01F, weight({21}), weight({21})};
    check([&](Tape& tape) {
      const Value in = input(tape, x);
      const Value normed = normalize(tape, in, norm);
      Value out = project(tape, normed, projection, in);
      tape.release(normed);
      return out;
    });
  }
}

TEST_F(Gradient, OfActivations) {
  const Weight x = weight({2, 19}, 2);
  const Weight gate = weight({2, 19});
  for (float& value : x->value.floats()) value += std::copysign(0.1F, value);  // off ReLU's corner
  for (const Activation activation :
       {Activation::silu, Activation::gelu, Activation::gelu_tanh, Activation::relu}) {
    check([&](Tape& tape) { return activate(tape, activation, input(tape, x)); });
    check([&](Tape& tape) { return activate(tape, activation, input(tape, x), input(tape, gate)); });
  }
}

TEST_F(Gradient, OfRotationDropoutSumsAndMeans) {
  const Weight x = weight({4, 12});
  const Weight y = weight({4, 12});
  const Rotation rotation(std::array{1.0F, 0.3F, 0.01F}, std::array<int64_t, 4>{-1, 0, 5, 9});
  check([&](Tape& tape) {
    const Value turned = input(tape, x);
    rotate(tape, turned, rotation);
    drop_out(tape, turned, 0.3, {1, 2, 3, 4});
    return mean_rows(tape, add(tape, turned, input(tape, y)), {{0, 3}, {2, 3}, {2, 3}});
  });
}

TEST_F(Gradient, OfRaggedAttentionWithEveryTerm) {
  const Weight q = weight({9, 12});
  const Weight k = weight({9, 6});
  const Weight v = weight({9, 6});
  const AttentionSetting setting{4,
                                 2,
                                 {},
                                 {0.5F, 0.2F, 0.1F, 0},
                                 StableMask{8},
                                 weight({4}),
                                 weight({3, 4}),
                                 {2, 2, 1, 0, 0},
                                 weight({4, 7})};
  const auto span = [](const char* mask, std::vector<int64_t> positions) {
    const int64_t length = std::ssize(positions);
    return AttentionSpan{std::make_shared<Plan>(parse_mask(mask), Extent{length, length, 1, 4}), length,
                         std::move(positions), 0.2, 3};
  };
  check([&](Tape& tape) {
    return attend(tape, input(tape, q), input(tape, k), input(tape, v), setting,
                  {span("window(4)", {0, 1, 2, 3, 4, 5}), span("causal", {0, 1}), span("causal", {0})});
  });
}

TEST_F(Gradient, OfPairScoresAsABiasOfAttention) {
  const Weight q = weight({3, 6});
  const Weight k = weight({5, 6});
  const Weight table = weight({4, 6});
  const auto pairs = std::make_shared<const std::vector<PairRows>>(
      std::vector<PairRows>{{2, 3, {0, 1, 1, 3, 2, 0}}, {1, 2, {2, 3}}});
  const auto span = [](int64_t queries, int64_t keys) {
    return AttentionSpan{std::make_shared<Plan>(parse_mask("causal"), Extent{queries, keys, 1, 2}), keys};
  };
  check([&](Tape& tape) {
    const Value bias = tape.zero_variable(1, int64_t{2} * 8);
    add_pair_scores(tape, bias, input(tape, q), input(tape, table), 2, 0.5F, pairs);
    return attend(tape, input(tape, q), input(tape, k), input(tape, k), {2, 2}, {span(2, 3), span(1, 2)},
                  bias);
  });
}

TEST_F(Gradient, OfTheFusedHeadAndLoss) {
  const Weight x = weight({6, 5});
  const Projection head{weight({21, 5})};
  check_loss([&](Tape& tape) {
    double sum = 0;
    for (const double loss :
         cross_entropy(tape, input(tape, x), head, std::array{0, 20, 3, 3, 16, 7}, 0.5F).each)
      sum += loss / 2;
    return sum;
  });
}

}  // namespace
}  // namespace grille

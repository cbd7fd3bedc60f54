#include "grille/infer/accuracy.h"

#include <algorithm>

#include "infer/fixture.h"

namespace grille {
namespace {

using Accuracies = testing::WithTinyModel;

// Newcombe (1998), Statistics in Medicine 17, gives 0.2553 to 0.3662 for 81 of 263.
TEST_F(Accuracies, HaveWilsonsIntervalABaselineAndAConfusionMatrix) {
  std::vector<std::optional<int>> gold(263, 1);
  std::fill_n(gold.begin(), 81, 0);
  const Accuracy accuracy = *measure_accuracy(std::vector(263, 0), gold, 2, observer);
  EXPECT_NEAR(accuracy.low, 0.2553, 5e-5);
  EXPECT_NEAR(accuracy.high, 0.3662, 5e-5);
  EXPECT_EQ(accuracy.majority_baseline, 182.0 / 263);
  EXPECT_EQ(accuracy.confusion, (std::vector<std::vector<int64_t>>{{81, 0}, {182, 0}}));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Accuracies, WarnOfMissingAndIdenticalLabels) {
  using Gold = std::vector<std::optional<int>>;
  EXPECT_FALSE(measure_accuracy(std::vector{0, 1}, Gold(2), 2, observer));
  EXPECT_EQ(measure_accuracy(std::vector{0, 1, 1}, Gold{0, 0, {}}, 2, observer)->value, 0.5);
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(warnings[1].starts_with("every gold label is the same"));
}

}  // namespace
}  // namespace grille

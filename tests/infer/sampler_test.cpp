#include "grille/infer/sampler.h"

#include <algorithm>
#include <cmath>

#include "support/files.h"

namespace grille {
namespace {

using testing::fails_with;

const std::vector<float> known_logits = {std::log(0.1F), std::log(0.5F), std::log(0.15F), std::log(0.25F)};

std::vector<Token> survivors(const Sampling& sampling) {
  std::vector<Token> tokens;
  for (const Sampler::Candidate& candidate : Sampler(sampling).candidates(known_logits))
    tokens.push_back(candidate.token);
  std::ranges::sort(tokens);
  return tokens;
}

TEST(Sampler, FiltersByTopKThenTopPThenMinP) {
  EXPECT_EQ(survivors({}), (std::vector{1}));
  EXPECT_EQ(survivors({.temperature = 1, .top_k = 3}), (std::vector{1, 2, 3}));
  EXPECT_EQ(survivors({.temperature = 1, .top_p = 0.7}), (std::vector{1, 3}));
  EXPECT_EQ(survivors({.temperature = 1, .top_p = 0.8}), (std::vector{1, 2, 3}));
  EXPECT_EQ(survivors({.temperature = 1, .top_k = 3, .top_p = 0.8}), (std::vector{1, 3}));
  EXPECT_EQ(survivors({.temperature = 1, .top_p = 1e-9}), (std::vector{1}));
  EXPECT_EQ(survivors({.temperature = 1, .min_p = 0.4}), (std::vector{1, 3}));
  // With min-p first, token 1 would hold 2/3 of what is left, and fill the nucleus alone.
  EXPECT_EQ(survivors({.temperature = 1, .top_p = 0.6, .min_p = 0.4}), (std::vector{1, 3}));
  EXPECT_EQ(survivors({.temperature = 1, .top_k = 3, .top_p = 0.9, .min_p = 0.6}), (std::vector{1}));
}

TEST(Sampler, DrawsInProportionToTheTemperedProbabilities) {
  Sampler sampler({.temperature = 0.5});
  std::vector<double> shares(4);
  for (int draw = 0; draw < 20000; ++draw) shares[sampler.pick(known_logits)] += 1.0 / 20000;
  const std::vector squares = {0.01, 0.25, 0.0225, 0.0625};
  for (int token = 0; token < 4; ++token) EXPECT_NEAR(shares[token], squares[token] / 0.345, 0.01);
}

TEST(Sampler, RefusesSettingsOutOfRangeAndBrokenLogits) {
  EXPECT_TRUE(fails_with("temperature", [] { survivors({.temperature = -1}); }));
  EXPECT_TRUE(fails_with("top-k", [] { survivors({.top_k = -1}); }));
  EXPECT_TRUE(fails_with("top-p", [] { survivors({.top_p = 0}); }));
  EXPECT_TRUE(fails_with("min-p", [] { survivors({.min_p = NAN}); }));
  EXPECT_TRUE(fails_with("not finite", [] { Sampler({}).pick(std::vector{1.0F, NAN}); }));
}

}  // namespace
}  // namespace grille

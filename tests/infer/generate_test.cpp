#include "grille/infer/generate.h"

#include <algorithm>
#include <cmath>

#include "infer/fixture.h"

namespace grille {
namespace {

using testing::fails_with;
using Generate = testing::WithTinyModel;

TEST_F(Generate, EqualsRunningTheWholeTextForEachTokenUnderAnyMask) {
  for (const std::string& text : mask_texts) {
    const Mask mask = parse_mask(text);
    std::vector<Token> tokens = tiny.tokenizer.encode("good");
    std::vector<Token> expected;
    for (int step = 0; step < 20; ++step) {
      const std::vector<float> logits = next_logits(tokens, mask);
      tokens.push_back(expected.emplace_back(std::ranges::max_element(logits) - logits.begin()));
    }
    for (const bool use_cache : {true, false}) {
      EXPECT_EQ(
          generate(tiny, "good", {.max_tokens = 20, .mask = mask, .use_cache = use_cache, .ignore_eos = true})
              .tokens,
          expected)
          << text;
    }
  }
}

TEST_F(Generate, RunsAgainOnlyWhatTheMaskChanges) {
  const auto computed = [&](const char* mask) {
    return generate(tiny, "", {.max_tokens = 8, .mask = parse_mask(mask), .ignore_eos = true})
        .computed_tokens;
  };
  EXPECT_EQ(computed("causal"), 8);
  EXPECT_EQ(computed("causal | prefix(3)"), 1 + 2 + 3 + 5);
  EXPECT_EQ(computed("block_causal(4)"), 2 * (1 + 2 + 3 + 4));
  EXPECT_EQ(computed("full"), 36);
}

TEST_F(Generate, LaysAMaskWithDataOverTheFinishedText) {
  GenerateOptions options{
      .max_tokens = 7, .mask = parse_mask("documents([4, 4], causal)"), .ignore_eos = true};
  const std::vector<Token> tokens = generate(tiny, "", options).tokens;
  const std::vector<float> logits = next_logits(std::span(tokens).subspan(3, 3), parse_mask("causal"));
  EXPECT_EQ(tokens[6], std::ranges::max_element(logits) - logits.begin());
  options.max_tokens = 9;
  EXPECT_TRUE(fails_with("make 10", [&] { generate(tiny, "", options); }));
}

TEST_F(Generate, StreamsItsTextAndRepeatsWithASeed) {
  std::string streamed;
  GenerateOptions options{.max_tokens = 30, .sampling = {.temperature = 1, .seed = 4}, .ignore_eos = true};
  const Generation first = generate(tiny, "a", options);
  options.on_text = [&](std::string_view piece) { streamed += piece; };
  EXPECT_EQ(generate(tiny, "a", options).tokens, first.tokens);
  EXPECT_EQ(streamed, first.text);
  options.sampling.seed = 5;
  EXPECT_NE(generate(tiny, "a", options).tokens, first.tokens);
}

TEST_F(Generate, StopsAtAStopToken) {
  const Generation result = generate(tiny, "", {.max_tokens = 5000, .sampling = {.temperature = 100}});
  EXPECT_EQ(result.stop, Generation::Stop::eos);
  EXPECT_TRUE(std::ranges::none_of(result.tokens, [](Token token) { return token == 1 || token == 2; }));
}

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

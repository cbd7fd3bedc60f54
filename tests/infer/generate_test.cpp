#include "grille/infer/generate.h"

#include <malloc.h>

#include <algorithm>

#include "infer/fixture.h"
#include "support/thread_count.h"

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

TEST_F(Generate, AKeptCacheChangesNoTokenAndSavesWhatThePromptsShare) {
  for (const std::string& text : mask_texts) {
    const GenerateOptions fresh{.max_tokens = 6, .mask = parse_mask(text), .ignore_eos = true};
    KeptText kept;
    GenerateOptions keeping = fresh;
    keeping.kept = &kept;
    std::vector<Token> prompt = tiny.tokenizer.encode("good");
    for (int turn = 0; turn < 4; ++turn) {
      const Generation ours = generate_from_tokens(tiny, {&prompt, 1}, keeping)[0];
      EXPECT_EQ(ours.tokens, generate_from_tokens(tiny, {&prompt, 1}, fresh)[0].tokens) << text;
      if (text == "causal" && turn > 0) {
        EXPECT_LE(ours.prompt_tokens - ours.shared_tokens, 4);
      }
      // Every other turn, a template rewrites the answer's end.
      prompt.insert(prompt.end(), ours.tokens.begin(), ours.tokens.end() - (turn % 2 == 0 ? 0 : 3));
      prompt.insert(prompt.end(), {5, 6, 7});
    }
  }
}

// Counted in bytes that are allocated. Resident pages vary from run to run with the address space's layout.
TEST_F(Generate, StreamsTwentyThousandTokensInTheMemoryOfTwoThousand) {
  if (mallinfo2().uordblks == 0) GTEST_SKIP() << "a sanitizer's allocator keeps no such count";
  const testing::ThreadCountScope one(1);
  std::vector<size_t> held;
  held.reserve(20'001);
  const auto count = [&](std::string_view) { held.push_back(mallinfo2().uordblks + mallinfo2().hblkhd); };
  generate(tiny, "good",
           {.max_tokens = 20'000,
            .sampling = {.temperature = 5},
            .mask = parse_mask("window(8)"),
            .ignore_eos = true,
            .on_text = count,
            .keeps_output = false});
  ASSERT_GT(held.size(), 10'000);
  const size_t early = *std::max_element(held.begin(), held.begin() + 2000);
  EXPECT_LT(std::ranges::max(held) - early, held.size() - 2000);  // less than a byte for each token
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

TEST_F(Generate, GivesEachOfSeveralPromptsWhatItGetsAlone) {
  const std::vector<std::string> prompts = {"good", "", "a bad dog, a good dog", "a", "good"};
  const GenerateOptions options{.max_tokens = 40,
                                .sampling = {.temperature = 3, .seed = 2},
                                .mask = parse_mask("window(6)"),
                                .batch_size = 3};
  const std::vector<Generation> together = generate(tiny, prompts, options);
  for (size_t index = 0; index < prompts.size(); ++index)
    EXPECT_EQ(together[index].tokens, generate(tiny, prompts[index], options).tokens);
}

TEST_F(Generate, StopsBeforeAStopString) {
  GenerateOptions options{
      .max_tokens = 40, .sampling = {.temperature = 3, .seed = 2}, .mask = parse_mask("window(6)")};
  const std::string whole = generate(tiny, "good", options).text;
  const size_t letter = whole.find_first_of("abcdefghijklmnopqrstuvwxyz", 5);
  options.stop = {whole.substr(letter, 1), whole.substr(0, letter) + "\1"};
  const Generation stopped = generate(tiny, "good", options);
  EXPECT_EQ(stopped.text, whole.substr(0, whole.find(options.stop[0])));
  EXPECT_EQ(stopped.stop, Generation::Stop::text);
}

}  // namespace
}  // namespace grille

#include <set>

#include "grille/core/random.h"
#include "grille/infer/generate.h"
#include "grille/infer/score.h"
#include "grille/ops/rowwise.h"
#include "infer/fixture.h"
#include "infer/shared_passes.h"
#include "support/thread_count.h"

namespace grille {
namespace {

using Tokens = std::vector<Token>;

class Sharing : public testing::WithTinyModel {
 protected:
  Tokens longer(Tokens start, int64_t count) {
    while (count-- > 0) start.push_back(static_cast<Token>(random.between(3, 250)));
    return start;
  }

  /// Each goes on from some point of an earlier one, or equals its start.
  std::vector<Tokens> related_texts(int64_t count, int64_t first_length, int64_t most_new) {
    std::vector<Tokens> texts{longer({}, first_length)};
    while (std::ssize(texts) < count) {
      Tokens start = texts[random.between(0, std::ssize(texts) - 1)];
      start.resize(random.between(std::max<int64_t>(2, std::ssize(start) - 120), std::ssize(start)));
      texts.push_back(
          longer(start, random.uniform() < 0.3 ? random.between(0, 1) : random.between(2, most_new)));
    }
    return texts;
  }

  static int64_t computed(const std::vector<Generation>& results) {
    int64_t tokens = 0;
    for (const Generation& result : results) tokens += result.computed_tokens - result.shared_tokens;
    return tokens;
  }

  Random random{3};
  const std::vector<std::string> causal_masks = {
      "causal", "window(50)", "causal & (window(130) | prefix(2))", "causal & dilated(3)",
      "per_head([causal, window(2), diagonal, causal & chunks(70)])"};
};

TEST_F(Sharing, AChoiceHasTheBitsThatItHasAlone) {
  std::vector<Question> questions(14);
  for (const Tokens& text : related_texts(36, 300, 110))
    questions[random.between(0, 13)].push_back(
        {text, random.between(std::max<int64_t>(1, std::ssize(text) - 40), std::ssize(text) - 1)});
  std::erase_if(questions, [](const Question& question) { return question.empty(); });
  for (const std::string& text : causal_masks) {
    const Mask mask = parse_mask(text);
    std::vector results{score_tokens(tiny.model, questions, {mask}),
                        score_tokens(tiny.model, questions, {.mask = mask, .batch_size = 1})};
    const testing::ThreadCountScope one(1);
    results.push_back(score_tokens(tiny.model, questions, {.mask = mask, .batch_size = 3}));
    for (size_t row = 0; row < questions.size(); ++row) {
      for (size_t index = 0; index < questions[row].size(); ++index) {
        const Choice& choice = questions[row][index];
        const ChoiceScore alone = score_tokens(tiny.model, std::array{Question{choice}}, {mask})[0][0];
        for (const auto& result : results) ASSERT_EQ(result[row][index].tokens, alone.tokens) << text;
        if (index > 0) continue;
        const std::vector<float> logits =
            next_logits(std::span(choice.tokens).first(choice.tokens.size() - 1), mask);
        ASSERT_NEAR(alone.tokens.back(), logits[choice.tokens.back()] - log_sum_exp(logits), 5e-5) << text;
      }
    }
  }
}

TEST_F(Sharing, AChoiceHasItsOwnBitsUnderAMaskThatLooksAhead) {
  for (const int64_t length : {10, 110}) {
    const Tokens context = longer({}, length);
    const Question question{
        {longer(context, 1), length}, {longer(context, 5), length}, {longer(context, 3), length}};
    for (const std::string& text : mask_texts) {
      const ScoreOptions options{parse_mask(text)};
      const std::vector<double> together = score(tiny.model, {&question, 1}, options)[0];
      for (size_t index = 0; index < question.size(); ++index)
        ASSERT_EQ(score(tiny.model, std::array{Question{question[index]}}, options)[0][0], together[index])
            << text;
    }
  }
}

TEST_F(Sharing, ALongContextAndItsEndingHaveTheTokensOfTheirWholeText) {
  const std::vector<std::string> parts{" good", " go", "od", "o", " ", "  ", "\n", "d", "é", "</s>", " bad"};
  const auto part = [&] { return parts[random.between(0, std::ssize(parts) - 1)]; };
  for (int round = 0; round < 200; ++round) {
    std::string context;
    while (context.size() < 600) context += part();
    const std::array endings{part() + "x", part() + part() + "x"};
    const Question question = question_of(tiny, context, endings);
    for (size_t index = 0; index < 2; ++index)
      ASSERT_EQ(question[index].tokens, tiny.tokenizer.encode(context + endings[index]));
  }
}

TEST_F(Sharing, AStateThatSeveralTextsReadIsComputedOnce) {
  const Tokens start = longer({}, 50);
  std::vector<Tokens> texts;
  for (Token last = 3; last < 13; ++last) texts.emplace_back(start).push_back(last);
  SharedPasses passes(tiny.model, LayerMasks(tiny.model.config(), {}, {}));
  for (const Tokens& text : texts) passes.add({text, 0, &text - texts.data()});
  for (const auto& [shares, expected] : {std::pair{true, 50 + 10}, {false, 51 * 10}}) {
    int64_t states = 0;
    int64_t reads = 0;
    passes.run(
        3, shares, [](double) {},
        [&](const Tensor& own, auto readers) {
          states += own.extent(0);
          for (const auto& some : readers) reads += std::ssize(some);
        });
    EXPECT_EQ(states, expected);
    EXPECT_EQ(reads, 51 * 10);
  }
}

TEST_F(Sharing, PromptsRunEachCommonPrefixOnceAndGetWhatTheyGetAlone) {
  const std::vector<Tokens> prompts = related_texts(12, 200, 40);
  std::set<Tokens> prefixes;
  for (const Tokens& prompt : prompts) {
    for (auto end = prompt.end(); end != prompt.begin(); --end) prefixes.emplace(prompt.begin(), end);
  }
  for (const char* text : {"causal", "window(50)"}) {
    for (const int64_t batch_size : {1, 5, 32}) {
      const GenerateOptions options{.max_tokens = 6,
                                    .sampling = {.temperature = 2},
                                    .mask = parse_mask(text),
                                    .ignore_eos = true,
                                    .batch_size = batch_size};
      const std::vector<Generation> together = generate_from_tokens(tiny, prompts, options);
      EXPECT_EQ(computed(together), std::ssize(prefixes) + 5 * std::ssize(prompts));
      for (size_t index = 0; index < prompts.size(); ++index)
        ASSERT_EQ(together[index].tokens,
                  generate_from_tokens(tiny, {&prompts[index], 1}, options)[0].tokens);
    }
  }
}

TEST_F(Sharing, ALongPromptGoesInPartsAndIsStillShared) {
  const Tokens start = longer({}, 4300);
  const std::vector<Tokens> prompts{
      longer(start, 5), {start.begin(), start.begin() + 2048}, longer(start, 9)};
  const std::vector<Generation> results =
      generate_from_tokens(tiny, prompts, {.max_tokens = 1, .ignore_eos = true});
  EXPECT_EQ(computed(results), 4300 + 5 + 9);
  for (const size_t index : {1, 2}) {
    const std::vector<float> logits = next_logits(prompts[index], parse_mask("causal"));
    EXPECT_EQ(results[index].tokens[0], std::ranges::max_element(logits) - logits.begin());
  }
}

TEST_F(Sharing, ASampleIsWhatItsSeedGivesAloneUnderAnyMask) {
  const std::vector<Tokens> prompts{longer({}, 14), longer({}, 3)};
  for (const std::string& text : mask_texts) {
    GenerateOptions options{.max_tokens = 12,
                            .sampling = {.temperature = 2, .seed = 7},
                            .mask = parse_mask(text),
                            .batch_size = 2,
                            .samples = 3};
    const std::vector<Generation> results = generate_from_tokens(tiny, prompts, options);
    ASSERT_EQ(results.size(), 6);
    EXPECT_NE(results[0].tokens, results[1].tokens);
    options.samples = 1;
    for (size_t index = 0; index < 6; ++index) {
      options.sampling.seed = 7 + index % 3;
      options.use_cache = index != 4;
      ASSERT_EQ(results[index].tokens,
                generate_from_tokens(tiny, {&prompts[index / 3], 1}, options)[0].tokens)
          << text;
    }
  }
  const GenerateOptions eight{
      .max_tokens = 4, .sampling = {.temperature = 1}, .ignore_eos = true, .samples = 8};
  EXPECT_EQ(computed(generate_from_tokens(tiny, {prompts.data(), 1}, eight)), 14 + 8 * 3);
  EXPECT_TRUE(
      testing::fails_with("would be equal", [&] { generate_from_tokens(tiny, prompts, {.samples = 2}); }));
  EXPECT_TRUE(testing::fails_with("list of prompts", [&] { generate(tiny, "a", eight); }));
}

// 530 keys make two splits that the forks share, and one that is partly their own.
TEST_F(Sharing, AForkOfACacheHasTheBitsOfACacheOfItsOwn) {
  const Tokens prompt = longer({}, 530);
  for (const char* text :
       {"causal", "window(400)", "per_head([causal, causal & dilated(2), diagonal, causal])"}) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      const auto run = [&](std::span<KvCache> caches, std::span<const Tokens> steps) {
        std::vector<Sequence> batch;
        for (KvCache& cache : caches)
          batch.push_back({.tokens = steps[batch.size()], .masks = {parse_mask(text)}, .cache = &cache});
        const Tensor states = tiny.model.hidden(batch);
        return std::vector(states.floats().begin(), states.floats().end());
      };
      std::vector<KvCache> own;
      own.reserve(3);
      for (int copy = 0; copy < 3; ++copy)
        own.emplace_back(tiny.model.config(), CountPositions::in_text, dtype);
      run(own, std::vector(3, prompt));
      KvCache first(tiny.model.config(), CountPositions::in_text, dtype);
      run({&first, 1}, {&prompt, 1});
      std::array forks{first.fork(), first.fork(), first.fork()};
      for (int step = 0; step < 5; ++step) {
        const std::vector steps{longer({}, 1), longer({}, 1), longer({}, step == 3 ? 4 : 1)};
        ASSERT_EQ(run(forks, steps), run(own, steps)) << text;
        if (step != 1) continue;
        forks[1].truncate(500);
        own[1].truncate(500);
      }
      if (dtype == DType::bf16) continue;
      const auto shared = [&](int fork) { return forks[fork].shared_and_own(0, KvCache::Part::keys).first; };
      EXPECT_EQ(shared(0).length, 530);
      EXPECT_EQ(shared(0).data, shared(1).data);
    }
  }
}

}  // namespace
}  // namespace grille

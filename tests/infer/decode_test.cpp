#include <algorithm>

#include "grille/core/threads.h"
#include "grille/infer/generate.h"
#include "grille/infer/tasks.h"
#include "infer/decoder.h"
#include "infer/fixture.h"

namespace grille {
namespace {

class Decode : public testing::WithTinyModel {
 protected:
  static std::vector<Token> text(int64_t count) {
    std::vector<Token> tokens(count);
    for (int64_t index = 0; index < count; ++index)
      tokens[index] = static_cast<Token>(index * index * 7 % 251);
    return tokens;
  }

  /// Feeds `tokens` after a prompt of the first few. Returns the last logits, and the most entries of a
  /// layer.
  std::pair<Tensor, int64_t> decode(const char* mask, std::span<const Token> tokens, int64_t prompt,
                                    CountPositions counting) const {
    const ModelConfig& config = tiny.model.config();
    Decoder decoder(config, LayerMasks(config, parse_mask(mask), {}), 1 << 20, KvCache(config, counting),
                    {tokens.begin(), tokens.begin() + prompt});
    int64_t most = 0;
    while (true) {
      const Sequence sequence = decoder.next();
      const Tensor logits = tiny.model.head(tiny.model.hidden({&sequence, 1}));
      most = std::max(most, sequence.cache->entries(0));
      if (sequence.outputs->empty()) continue;
      if (decoder.count() == std::ssize(tokens)) return {logits, most};
      decoder.push(tokens[decoder.count()]);
    }
  }

  static bool near(std::span<const float> one, std::span<const float> other) {
    return std::ranges::equal(one, other, [](float a, float b) { return std::abs(a - b) < 1e-4; });
  }
};

TEST_F(Decode, DropsWhatTheMaskNeverShowsAgainAndChangesNoResult) {
  const std::vector<Token> tokens = text(300);
  for (const char* mask :
       {"window(9)", "causal & (window(7) | prefix(3))", "causal & chunks(10)", "blocks(3, window(3))",
        "per_head([window(2), window(9), diagonal, window(8) & dilated(2)])",
        "causal & (window(5) | global_tokens([2, 6]))", "window(9) & ~diagonal"}) {
    const auto [logits, most] = decode(mask, tokens, 5, CountPositions::in_text);
    EXPECT_TRUE(near(logits.floats(), next_logits(tokens, parse_mask(mask)))) << mask;
    EXPECT_LE(most, 14) << mask;
  }
  for (const char* mask : {"causal", "causal & dilated(3)", "causal & ~window(4)",
                           "causal & (window(4) | global_tokens([299]))"})
    EXPECT_TRUE(near(decode(mask, tokens, 5, CountPositions::in_text).first.floats(),
                     next_logits(tokens, parse_mask(mask))))
        << mask;
}

TEST_F(Decode, RunsALongPromptInParts) {
  const std::vector<Token> tokens = text(4200);
  const auto [logits, most] = decode("blocks(5, window(2))", tokens, 4199, CountPositions::in_text);
  EXPECT_TRUE(near(logits.floats(), next_logits(tokens, parse_mask("blocks(5, window(2))"))));
  EXPECT_LT(most, 2200);
}

TEST_F(Decode, CountsPositionsInTheCacheOnlyWhenAsked) {
  const std::vector<Token> tokens = text(60);
  // Under a plain window all distances stay as they were.
  EXPECT_TRUE(near(decode("window(6)", tokens, 30, CountPositions::in_cache).first.floats(),
                   next_logits(tokens, parse_mask("window(6)"))));
  const char* streaming = "causal & (window(6) | prefix(2))";
  const auto [logits, most] = decode(streaming, tokens, 1, CountPositions::in_cache);
  EXPECT_EQ(most, 8);
  EXPECT_FALSE(near(logits.floats(), next_logits(tokens, parse_mask(streaming))));
  EXPECT_TRUE(near(logits.floats(), decode(streaming, tokens, 40, CountPositions::in_cache).first.floats()));
  EXPECT_TRUE(testing::fails_with("no token sees a later one",
                                  [&] { decode("block_causal(4)", tokens, 3, CountPositions::in_cache); }));
}

TEST_F(Decode, RefusesAMaskThatNeedsWhatWasDropped) {
  KvCache cache(tiny.model.config());
  Sequence sequence{.tokens = text(40), .masks = {parse_mask("window(4)")}, .cache = &cache};
  tiny.model.hidden({&sequence, 1});
  cache.settle(40, sequence.masks);
  EXPECT_EQ(cache.entries(2), 3);
  sequence.masks = {parse_mask("window(5)")};
  EXPECT_TRUE(
      testing::fails_with("sees token 36, which was dropped", [&] { tiny.model.hidden({&sequence, 1}); }));
  EXPECT_TRUE(testing::fails_with("settled", [&] { cache.truncate(39); }));
}

TEST_F(Decode, GivesEachOfSeveralPromptsWhatItGetsAlone) {
  const std::vector<std::string> prompts = {"good", "", "a bad dog, a good dog", "a", "good"};
  GenerateOptions options{.max_tokens = 40,
                          .sampling = {.temperature = 3, .seed = 2},
                          .mask = parse_mask("window(6)"),
                          .batch_size = 3};
  const std::vector<Generation> together = generate(tiny, prompts, options);
  for (size_t index = 0; index < prompts.size(); ++index)
    EXPECT_EQ(together[index].tokens, generate(tiny, prompts[index], options).tokens);

  const std::string& whole = together[0].text;
  const size_t letter = whole.find_first_of("abcdefghijklmnopqrstuvwxyz", 5);
  options.stop = {whole.substr(letter, 1), whole.substr(0, letter) + "\1"};
  const Generation stopped = generate(tiny, "good", options);
  EXPECT_EQ(stopped.text, whole.substr(0, whole.find(options.stop[0])));
  EXPECT_EQ(stopped.stop, Generation::Stop::text);
}

TEST_F(Decode, AnItemHasTheSameBitsInAnyOrderBatchAndThreads) {
  Random random(61);
  const auto words = [&](int64_t most) {
    std::string made;
    for (int64_t count = random.between(1, most); count > 0; --count)
      made += std::array{" good", " bad", " a", " dog!"}[random.between(0, 3)];
    return made;
  };
  std::vector<TaskItem> items(70);
  for (TaskItem& item : items) {
    const std::string context = words(25);
    for (int64_t count = random.between(1, 4); count > 0; --count)
      item.choices.push_back({context, words(4)});
    item.line = &item - items.data();
  }
  const TaskResult expected = evaluate(tiny, items);
  const TaskResult unshared = evaluate(tiny, items, {.shares = false});
  for (size_t index = 0; index < items.size(); ++index) {
    EXPECT_TRUE(std::ranges::equal(unshared.items[index].scores, expected.items[index].scores,
                                   [](double a, double b) { return std::abs(a - b) < 1e-4; }));
  }
  const int threads = thread_count();
  for (const auto& [count, batch_size] : {std::pair{1, 1}, {3, 7}, {2, 64}}) {
    set_thread_count(count);
    for (int64_t index = 1; index < std::ssize(items); ++index)
      std::swap(items[index], items[random.between(0, index)]);
    for (const std::span<const TaskItem> part :
         {std::span(items).first(9 * count), std::span(items).subspan(9 * count)}) {
      const TaskResult result = evaluate(tiny, part, {.batch_size = batch_size});
      for (size_t index = 0; index < part.size(); ++index)
        EXPECT_EQ(result.items[index].scores, expected.items[part[index].line].scores);
    }
  }
  set_thread_count(threads);
}

}  // namespace
}  // namespace grille

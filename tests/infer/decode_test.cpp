#include <algorithm>

#include "infer/fixture.h"
#include "offered/infer/decoder.h"
#include "support/near.h"

namespace grille {
namespace {

using testing::all_near;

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

  static constexpr double tolerance = 1e-4;
};

TEST_F(Decode, DropsWhatTheMaskNeverShowsAgainAndChangesNoResult) {
  const std::vector<Token> tokens = text(300);
  for (const char* mask :
       {"window(9)", "causal & (window(7) | prefix(3))", "causal & chunks(10)", "blocks(3, window(3))",
        "per_head([window(2), window(9), diagonal, window(8) & dilated(2)])",
        "causal & (window(5) | global_tokens([2, 6]))", "window(9) & ~diagonal"}) {
    const auto [logits, most] = decode(mask, tokens, 5, CountPositions::in_text);
    EXPECT_TRUE(all_near(logits.floats(), next_logits(tokens, parse_mask(mask)), tolerance)) << mask;
    EXPECT_LE(most, 14) << mask;
  }
  for (const char* mask : {"causal", "causal & dilated(3)", "causal & ~window(4)",
                           "causal & (window(4) | global_tokens([299]))"})
    EXPECT_TRUE(all_near(decode(mask, tokens, 5, CountPositions::in_text).first.floats(),
                         next_logits(tokens, parse_mask(mask)), tolerance))
        << mask;
}

TEST_F(Decode, RunsALongPromptInParts) {
  const std::vector<Token> tokens = text(4200);
  const auto [logits, most] = decode("blocks(5, window(2))", tokens, 4199, CountPositions::in_text);
  EXPECT_TRUE(all_near(logits.floats(), next_logits(tokens, parse_mask("blocks(5, window(2))")), tolerance));
  EXPECT_LT(most, 2200);
}

TEST_F(Decode, CountsPositionsInTheCacheOnlyWhenAsked) {
  const std::vector<Token> tokens = text(60);
  // Under a plain window all distances stay as they were.
  EXPECT_TRUE(all_near(decode("window(6)", tokens, 30, CountPositions::in_cache).first.floats(),
                       next_logits(tokens, parse_mask("window(6)")), tolerance));
  const char* streaming = "causal & (window(6) | prefix(2))";
  const auto [logits, most] = decode(streaming, tokens, 1, CountPositions::in_cache);
  EXPECT_EQ(most, 8);
  EXPECT_FALSE(all_near(logits.floats(), next_logits(tokens, parse_mask(streaming)), tolerance));
  EXPECT_TRUE(all_near(logits.floats(),
                       decode(streaming, tokens, 40, CountPositions::in_cache).first.floats(), tolerance));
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

}  // namespace
}  // namespace grille

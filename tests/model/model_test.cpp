#include <algorithm>
#include <cmath>
#include <thread>

#include "grille/core/error.h"
#include "grille/mask/masks.h"
#include "grille/model/language_model.h"
#include "support/near.h"
#include "support/tiny_model.h"

namespace grille {
namespace {

using testing::all_near;
using testing::fails_with;

class TinyModel : public ::testing::Test {
 protected:
  static std::vector<Token> tokens(int begin, int end) {
    std::vector<Token> list;
    for (int index = begin; index < end; ++index) list.push_back(index * 37 % 260);
    return list;
  }

  Tensor hidden(const Sequence& sequence) const { return model.hidden({&sequence, 1}); }

  static constexpr double tolerance = 2e-5;
  testing::ScratchFolder folder;
  std::string path = testing::write_tiny_model(folder);
  Model model = Model::load(path);
};

TEST_F(TinyModel, RunsEachSequenceOfARaggedBatchAsIfAlone) {
  const std::vector<Sequence> batch = {{tokens(0, 50)}, {}, {tokens(9, 12), {masks::full()}}};
  const Tensor states = model.hidden(batch);
  ASSERT_EQ(states.extent(0), 53);
  EXPECT_TRUE(std::ranges::equal(states.rows(0, 50).floats(), hidden(batch[0]).floats()));
  EXPECT_TRUE(std::ranges::equal(states.rows(50, 53).floats(), hidden(batch[2]).floats()));
}

TEST_F(TinyModel, GivesOnlyTheWantedRowsInTheOrderAsked) {
  const Tensor all = hidden({tokens(0, 50)});
  const Tensor some = hidden({.tokens = tokens(0, 50), .outputs = {{49, 3}}});
  EXPECT_TRUE(all_near(some.rows(0, 1).floats(), all.rows(49, 50).floats(), tolerance));
  EXPECT_TRUE(all_near(some.rows(1, 2).floats(), all.rows(3, 4).floats(), tolerance));
  EXPECT_TRUE(all_near(hidden({.tokens = tokens(0, 1), .outputs = {{0, 0, 0}}}).rows(2, 3).floats(),
                       all.rows(0, 1).floats(), tolerance));
}

TEST_F(TinyModel, GivesAPackedDocumentItsResultAlone) {
  const Tensor packed = model.logits(tokens(0, 70), masks::documents({30, 40}, masks::causal()));
  EXPECT_TRUE(all_near(packed.rows(30, 70).floats(), model.logits(tokens(30, 70)).floats(), tolerance));
}

TEST_F(TinyModel, RefusesACacheWhosePassDidNotFinish) {
  KvCache cache(model.config());
  const auto interrupt = [](int64_t, ConstMatrix) { throw Error("stopped"); };
  EXPECT_TRUE(fails_with("stopped",
                         [&] { hidden({.tokens = tokens(0, 5), .cache = &cache, .on_layer = interrupt}); }));
  EXPECT_TRUE(fails_with("did not finish", [&] { hidden({.tokens = tokens(5, 6), .cache = &cache}); }));
}

TEST_F(TinyModel, ContinuesFromACacheAsItGrows) {
  KvCache cache(model.config());
  const Tensor whole = hidden({tokens(0, 150)});
  for (const auto& [begin, end] : {std::pair{0, 5}, {5, 6}, {6, 150}}) {
    EXPECT_TRUE(all_near(hidden({.tokens = tokens(begin, end), .cache = &cache}).floats(),
                         whole.rows(begin, end).floats(), tolerance));
  }
}

TEST_F(TinyModel, KeepsACacheInBf16AsItGrowsAndDropsTokens) {
  const std::vector<Mask> window = {masks::window(8)};
  for (const CountPositions counting : {CountPositions::in_text, CountPositions::in_cache}) {
    KvCache wide(model.config(), counting);
    KvCache narrow(model.config(), counting, DType::bf16);
    for (int begin = 0; begin < 150; begin += 75) {
      for (KvCache* cache : {&wide, &narrow}) {
        hidden({.tokens = tokens(begin, begin + 75), .masks = window, .cache = cache});
        cache->settle(begin + 70, window);
      }
    }
    // The first layer's entries depend on no others, so each is the f32 one, rounded.
    const Shape shape{wide.entries(0), model.config().kv_heads * model.config().head_dim};
    for (const KvCache::Part part : {KvCache::Part::keys, KvCache::Part::values}) {
      Tensor exact = Tensor::empty(shape);
      Tensor rounded = Tensor::empty(shape);
      wide.read(0, part, matrix_of(exact));
      narrow.read(0, part, matrix_of(rounded));
      for (int64_t at = 0; at < exact.size(); ++at)
        ASSERT_LE(std::abs(rounded.floats()[at] - exact.floats()[at]), std::abs(exact.floats()[at]) / 256);
    }
    EXPECT_TRUE(all_near(hidden({.tokens = {5}, .masks = window, .cache = &narrow}).floats(),
                         hidden({.tokens = {5}, .masks = window, .cache = &wide}).floats(), 0.05));
    EXPECT_THROW(narrow.keys(0), Error);
  }
}

TEST_F(TinyModel, RefusesACacheThatTheMaskMakesStale) {
  KvCache cache(model.config());
  hidden({.tokens = tokens(0, 3), .masks = {masks::block_causal(4)}, .cache = &cache});
  EXPECT_TRUE(fails_with("sees a new one", [&] {
    hidden({.tokens = {1}, .masks = {masks::block_causal(4)}, .cache = &cache});
  }));
  EXPECT_EQ(cache.length(), 3);
}

TEST_F(TinyModel, ServesSeveralThreadsAtOnce) {
  Tensor theirs;
  std::thread other([&] { theirs = model.logits(tokens(0, 100)); });
  const Tensor ours = model.logits(tokens(0, 100));
  other.join();
  EXPECT_TRUE(std::ranges::equal(ours.floats(), theirs.floats()));
}

TEST_F(TinyModel, NamesBadInput) {
  EXPECT_TRUE(fails_with("token 9999", [&] { hidden({{9999}}); }));
  EXPECT_TRUE(fails_with("2 masks for 3 layers", [&] { hidden({{1}, {masks::full(), masks::full()}}); }));
  EXPECT_TRUE(fails_with("2 positions", [&] { hidden({.tokens = {1}, .positions = {0, 1}}); }));
  EXPECT_TRUE(fails_with("output 1", [&] { hidden({.tokens = {1}, .outputs = std::vector<int64_t>{1}}); }));
}

TEST_F(TinyModel, FindsItsTokenizerBesideIt) {
  EXPECT_EQ(LanguageModel::load(path).tokenizer.vocab_size(), model.config().vocab_size);
  std::filesystem::remove(folder.path() / "tokenizer.bin");
  EXPECT_TRUE(fails_with("`tokenizer`", [&] { LanguageModel::load(path); }));
}

}  // namespace
}  // namespace grille

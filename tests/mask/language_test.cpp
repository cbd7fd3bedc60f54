#include <algorithm>

#include "grille/mask/cache.h"
#include "grille/mask/parse.h"
#include "grille/mask/picture.h"
#include "support/files.h"
#include "support/random_mask.h"

namespace grille {
namespace {

using namespace masks;
using testing::fails_with;
using List = std::vector<int64_t>;

std::string drawn(const Mask& mask, const Extent& extent) {
  std::string text;
  const BoolArray dense = mask.to_dense(extent);
  for (size_t index = 0; index < dense.values.size(); ++index) {
    if (index > 0 && index % extent.keys == 0) text += ' ';
    text += dense.values[index] != 0 ? '1' : '0';
  }
  return text;
}

TEST(Window, HoldsExactlyNKeys) {
  EXPECT_EQ(drawn(window(2), {4, 4}), "1000 1100 0110 0011");
}

TEST(Neighborhood, ShiftsInwardAtTheEdges) {
  EXPECT_EQ(drawn(neighborhood({1, 5}, {1, 3}), {5, 5}), "11100 11100 01110 00111 00111");
}

TEST(Queries, EndAtTheLastKeyUnlessPlaced) {
  EXPECT_EQ(drawn(causal(), {2, 4}), "1110 1111");
  EXPECT_EQ(drawn(causal(), {3, 2}), "00 10 11");
  EXPECT_EQ(drawn(causal(), {.queries = 2, .keys = 4, .q_offset = 0}), "1000 1100");
  const List index = {2, 0};
  EXPECT_EQ(drawn(causal(), {.queries = 2, .keys = 4, .q_index = index}), "1110 1000");
  EXPECT_TRUE(fails_with("one of them", [&] { causal().check({2, 4, 1, 1, 0, index}); }));
  EXPECT_TRUE(fails_with("q_index has 2", [&] { causal().check({3, 4, 1, 1, {}, index}); }));
}

TEST(Matrix, IsIndexedByPositionWhenSquareAndByRowOtherwise) {
  EXPECT_EQ(drawn(matrix({{2, 2}, {1, 0, 0, 1}}), {1, 2}), "01");
  EXPECT_EQ(drawn(matrix({{2, 3}, {1, 0, 0, 0, 1, 1}}), {2, 3}), "100 011");
  EXPECT_EQ(drawn(matrix({{2, 1, 1, 2}, {1, 0, 0, 1}}), {1, 2, 2, 2}), "10 10 01 01");
  EXPECT_TRUE(fails_with("has 2 rows", [] { matrix({{2, 3}, {1, 0, 0, 0, 1, 1}}).to_dense({3, 3}); }));
  EXPECT_TRUE(fails_with("[batch, heads", [] { matrix({{2, 1, 1}, {1, 1}}); }));
}

TEST(Matrix, TakesAFunctionOfBatchHeadQueryAndKey) {
  const Mask mask =
      matrix([](int64_t batch, int64_t head, int64_t i, int64_t j) { return j == i - batch - 2 * head; });
  EXPECT_EQ(drawn(mask, {1, 4, 2, 2}), "0001 0100 0010 1000");
  EXPECT_NE(mask, matrix([](auto...) { return true; }));
}

TEST(Data, ThatDoesNotFitTheInputIsAnError) {
  EXPECT_TRUE(
      fails_with("documents covers 4 keys but the input has 5", [] { documents({2, 2}).to_dense({5, 5}); }));
  EXPECT_TRUE(fails_with("covers 2 batch rows", [] { padding({{1, 0}, {1, 1}}).to_dense({2, 2}); }));
  EXPECT_TRUE(fails_with("covers 2 heads", [] { per_head({full(), causal()}).to_dense({2, 2, 1, 4}); }));
  EXPECT_TRUE(fails_with("but order covers 3", [] { padding({1, 1}) & order({0, 1, 2}); }));
  EXPECT_TRUE(fails_with("row 1 covers 3", [] { documents({{1, 1}, {1, 2}}); }));
  EXPECT_TRUE(fails_with("a document has 3", [] { documents({2, 3}, order({1, 0})); }));
  EXPECT_TRUE(fails_with("own ancestor", [] { tree({-1, 2, 1}); }));
  EXPECT_TRUE(fails_with("parent 3", [] { tree({-1, 3, 1}); }));
  EXPECT_TRUE(fails_with("not 2", [] { padding({1, 2}); }));
}

TEST(Positions, CountKeptTokensInEachDocument) {
  EXPECT_EQ((documents({3, 3}, causal()) & padding({0, 1, 1, 1, 0, 1})).positions(6),
            (List{0, 0, 1, 0, 1, 1}));
  EXPECT_EQ(padding({{1, 1, 1}, {0, 0, 1}}).positions(3, 1), (List{0, 0, 0}));
  EXPECT_EQ((documents({1, 2}) | causal()).positions(3), (List{0, 1, 2}));
}

TEST(Cache, IsExactPastAPrefixAndAtBlockEdges) {
  EXPECT_EQ(exact_cuts(causal() | prefix(3), 4), (std::vector{true, false, false, true, true}));
  EXPECT_EQ(exact_cuts(block_causal(2), 4), (std::vector{true, false, true, false, true}));
}

TEST(Cache, CutsAgreeWithTheDefinitionOnRandomMasks) {
  Random random(3);
  for (int round = 0; round < 300; ++round) {
    const int64_t length = random.between(1, 12);
    const auto [text, sees] = testing::random_mask(random, {length, length, 1, 3});
    std::vector<bool> expected(length + 1, true);
    for (int64_t head = 0; head < 3; ++head) {
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t j = i + 1; j < length; ++j) {
          if (sees(0, head, i, j)) std::fill(expected.begin() + i + 1, expected.begin() + j + 1, false);
        }
      }
    }
    ASSERT_EQ(exact_cuts(parse_mask(text), length, 3), expected) << text;
  }
}

TEST(Picture, ScalesToSharesOfEachCell) {
  const MaskPicture picture = picture_mask(causal(), {5, 5}, 3)[0];
  EXPECT_EQ(picture.cell_side, 2);
  EXPECT_EQ(picture.shares, (std::vector<float>{0.75, 0, 0, 1, 0.75, 0, 1, 1, 1}));
}

}  // namespace
}  // namespace grille

#include "grille/mask/plan.h"

#include "grille/mask/parse.h"
#include "mask/node.h"
#include "support/files.h"
#include "support/random_mask.h"

namespace grille {
namespace {

using namespace masks;

/// Adds one to each pair that the pattern shows, in [queries, keys].
void paint(const Pattern& pattern, int64_t keys, uint8_t* counts) {
  for (const Pattern::Tile& tile : pattern.tiles) {
    for (const Pattern::Segment& segment : pattern.segments_of(tile)) {
      for (int32_t slot = segment.begin; slot < segment.end; ++slot) {
        const uint32_t bits =
            segment.first_word < 0 ? ~0U : pattern.row_bits[segment.first_word + slot - segment.begin];
        const int64_t key = pattern.key_at.empty() ? slot : pattern.key_at[slot];
        for (int lane = 0; lane < tile.rows; ++lane) {
          const int64_t row =
              pattern.query_at.empty() ? tile.first_row + lane : pattern.query_at[tile.first_row + lane];
          counts[row * keys + key] += bits >> lane & 1;
        }
      }
    }
  }
}

TEST(Plan, ShowsExactlyThePairsOfTheDefinition) {
  Random random(11);
  int reordered = 0;
  for (int round = 0; round < 600; ++round) {
    Extent extent{.keys = random.between(1, round % 20 == 0 ? 400 : 100),
                  .batch = random.between(1, 2),
                  .heads = random.between(1, 3)};
    extent.queries = random.uniform() < 0.6 ? extent.keys : random.between(0, extent.keys + 9);
    std::vector<int64_t> index(extent.batch * extent.queries);
    for (int64_t& position : index) position = random.between(-3, extent.keys + 3);
    if (round % 7 == 1) extent.q_index = index;
    if (round % 7 == 2) extent.q_offset = random.between(-9, 9);
    const auto [text, sees] = testing::random_mask(random, extent);
    const Mask mask = parse_mask(text);
    const Plan plan(mask, extent);

    std::vector<uint8_t> expected;
    std::vector<uint8_t> planned(extent.batch * extent.heads * extent.queries * extent.keys);
    for (int64_t b = 0; b < extent.batch; ++b) {
      for (int64_t h = 0; h < extent.heads; ++h) {
        paint(plan.pattern(b, h), extent.keys, planned.data() + expected.size());
        for (int64_t row = 0; row < extent.queries; ++row) {
          const int64_t i = round % 7 == 1 ? index[b * extent.queries + row]
                                           : row + extent.q_offset.value_or(extent.keys - extent.queries);
          for (int64_t j = 0; j < extent.keys; ++j) expected.push_back(sees(b, h, i, j) ? 1 : 0);
        }
      }
    }
    ASSERT_TRUE(mask.to_dense(extent).values == expected) << round << ": " << text;
    ASSERT_TRUE(planned == expected) << round << ": " << text;
    ASSERT_EQ(plan.visible(), std::count(expected.begin(), expected.end(), 1));
    ASSERT_GE(plan.computed(), plan.visible());
    reordered += plan.reorders() ? 1 : 0;
  }
  EXPECT_GT(reordered, 60);
}

double waste(const Mask& mask, int64_t length) {
  const Plan plan(mask, {length, length});
  return static_cast<double>(plan.computed()) / static_cast<double>(plan.visible());
}

TEST(Plan, ReorderingMakesPermutedAndDilatedMasksDense) {
  Random random(5);
  const Mask shuffled = order(testing::random_permutation(random, 4096));
  EXPECT_EQ(Plan(shuffled, {4096, 4096}).computed(), Plan(causal(), {4096, 4096}).computed());
  EXPECT_EQ(waste(dilated(8), 4096), 1);
  EXPECT_LT(waste(dilated(4) & causal(), 4096), 1.05);
  EXPECT_LT(waste(dilated(4) & chunks(1024), 4096), 1.01);
  EXPECT_LT(waste(shuffled & documents({1000, 3096}), 4096), 1.05);
  EXPECT_LT(waste(documents({2048, 2048}, order(testing::random_permutation(random, 2048))), 4096), 1.05);
}

TEST(Plan, KeepsTheOrderWhenSortingWouldScatterAWindow) {
  Random random(5);
  EXPECT_FALSE(
      Plan(order(testing::random_permutation(random, 4096)) & band(64, 64), {4096, 4096}).reorders());
}

TEST(Plan, TakesMemoryLinearInTheLengthForStructuredMasks) {
  constexpr int64_t length = 200'000;
  Random random(5);
  for (const Mask& mask :
       {causal(), window(256) | prefix(4), dilated(16), documents({1, length - 1}, causal()),
        order(testing::random_permutation(random, length))}) {
    const Plan plan(mask, {length, length});
    EXPECT_LT(plan.pattern(0, 0).row_bits.size() + 4 * plan.pattern(0, 0).segments.size(), 4 * length);
  }
}

/// `dilated`, adding up the runs that the planner gets from it.
class CountedStride final : public Node {
 public:
  CountedStride(int64_t step, int64_t& runs)
      : Node({.gains_from_sorting = true}), inner_(dilated(step)), runs_(runs) {}

  std::unique_ptr<Rule> bind(const Frame& frame) const override {
    return std::make_unique<Counting>(inner_.node().bind(frame), runs_);
  }
  void suggest_order(const Frame& frame, int64_t origin, SortKeys& keys) const override {
    inner_.node().suggest_order(frame, origin, keys);
  }
  std::string print(Spelling spelling) const override { return inner_.node().print(spelling); }

 private:
  class Counting final : public Rule {
   public:
    Counting(std::unique_ptr<Rule> rule, int64_t& total) : rule_(std::move(rule)), total_(total) {}
    void select(Query query, RunSpan within, Runs& out) override {
      rule_->select(query, within, out);
      total_ += std::ssize(out);
    }
    int64_t cost() const override { return rule_->cost(); }

   private:
    std::unique_ptr<Rule> rule_;
    int64_t& total_;
  };

  Mask inner_;
  int64_t& runs_;
};

TEST(Plan, StridesTakeStepsLinearInThePairsAndShowTheRightOnes) {
  int64_t runs = 0;
  const auto step = [&](int64_t size) { return make_mask<CountedStride>(size, runs); };
  const auto masks_for = [&](int64_t length) {
    const Mask streaming = window(24) | prefix(4);
    return std::vector{(chunks(32) & step(2)) | (chunks(128) & step(8)),
                       causal() & ((chunks(128) & step(8)) | (chunks(48) & step(3)) | window(4)),
                       ((window(16) & step(2)) | (window(64) & step(3))) & step(5),
                       ((causal() & step(3)) | (causal() & step(5))) & streaming,
                       ~(causal() & step(2)) & window(16),
                       ((causal() | step(8)) & window(24)) | (chunks(64) & step(8)),
                       causal() & (chunks(16) | (chunks(32) & step(2)) | (chunks(128) & step(8))),
                       documents({length}, step(2) | step(3)) & band(8, 8),
                       blocks(2, window(8) & step(2)) & step(7),
                       (blocks(2, step(2)) & streaming) | (window(128) & step(8))};
  };
  constexpr int64_t length = 1024;
  const std::vector<Mask> shorter = masks_for(length);
  const std::vector<Mask> longer = masks_for(8 * length);
  for (size_t index = 0; index < shorter.size(); ++index) {
    runs = 0;
    const Plan plan(shorter[index], {length, length});
    const int64_t few = std::exchange(runs, 0);
    EXPECT_LT(Plan(longer[index], {8 * length, 8 * length}).visible(), 9 * plan.visible());
    EXPECT_LT(runs, 10 * few) << shorter[index].to_string();
    std::vector<uint8_t> planned(length * length);
    paint(plan.pattern(0, 0), length, planned.data());
    EXPECT_TRUE(planned == shorter[index].to_dense({length, length}).values) << shorter[index].to_string();
  }
}

TEST(Plan, SortsForTheLongestOfNestedStrides) {
  const Mask near = chunks(512) & dilated(2);
  const Mask far = chunks(2048) & dilated(8);
  EXPECT_EQ(Plan(far | near, {4096, 4096}).computed(), Plan(near | far, {4096, 4096}).computed());
}

TEST(Plan, StridesJoinedByAndAreOneStride) {
  const Plan plan(dilated(4) & causal() & dilated(6), {1000, 1000});
  const Plan single(causal() & dilated(12), {1000, 1000});
  EXPECT_EQ(plan.pattern(0, 0).key_at, single.pattern(0, 0).key_at);
  EXPECT_EQ(plan.pattern(0, 0).row_bits, single.pattern(0, 0).row_bits);
  EXPECT_EQ(Plan(dilated(largest_number) & dilated(largest_number - 1), {99, 99}).visible(), 99);
}

TEST(Plan, SharesOnePatternAmongHeadsAndRowsThatAreAlike) {
  const Plan plan(causal() & per_head({window(2), full(), window(2)}), {8, 8, 2, 3});
  EXPECT_EQ(&plan.pattern(0, 0), &plan.pattern(1, 2));
  EXPECT_NE(&plan.pattern(0, 0), &plan.pattern(0, 1));
}

}  // namespace
}  // namespace grille

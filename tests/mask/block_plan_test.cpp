#include "grille/mask/block_plan.h"

#include <gtest/gtest.h>

#include "grille/mask/block_map.h"
#include "grille/mask/masks.h"
#include "grille/mask/parse.h"
#include "support/random_mask.h"

namespace grille {
namespace {

/// Calls `check(mask, extent, sees)` for random masks, with `sees(batch_row, head, query_row, key)`.
template <class Check>
void for_random_masks(Check check) {
  Random random(17);
  for (int round = 0; round < 300; ++round) {
    Extent extent{
        .keys = random.between(1, 110), .batch = random.between(1, 2), .heads = random.between(1, 2)};
    extent.queries = round % 3 == 0 ? random.between(1, extent.keys + 9) : extent.keys;
    const auto drawn = testing::random_mask(random, extent);
    SCOPED_TRACE(drawn.text);
    check(parse_mask(drawn.text), extent, [&](int64_t b, int64_t h, int64_t row, int64_t key) {
      return drawn.sees(b, h, extent.position_of(b, row), key);
    });
  }
}

TEST(BlockPlan, SpansShowExactlyThePairsOfTheDefinition) {
  int exact = 0;
  for_random_masks([&](const Mask& mask, const Extent& extent, auto sees) {
    const Plan plan(mask, extent);
    const std::optional<Spans> spans = exact_spans(plan);
    if (!spans) return;
    ++exact;
    const SlotOrder order = slot_order(plan);
    const Shape planes = planes_of(plan);
    for (int64_t plane = 0; plane < planes[0] * planes[1]; ++plane) {
      const auto holds = [&](const std::vector<int32_t>& all, int64_t tokens, int64_t own, int64_t other) {
        return all[2 * plane * tokens + own] <= other && other < all[(2 * plane + 1) * tokens + own];
      };
      for (int64_t i = 0; i < extent.queries; ++i) {
        for (int64_t j = 0; j < extent.keys; ++j) {
          ASSERT_EQ(
              holds(spans->of_queries, extent.queries, i, j) && holds(spans->of_keys, extent.keys, j, i),
              sees(plane / planes[1], plane % planes[1], order.query_at[plane * extent.queries + i],
                   order.key_at[plane * extent.keys + j]));
        }
      }
    }
  });
  EXPECT_GT(exact, 100);
}

TEST(BlockPlan, BlocksOfAnySizeShowExactlyThePairsOfTheDefinition) {
  Random random(3);
  for_random_masks([&](const Mask& mask, const Extent& extent, auto sees) {
    const int64_t size = random.between(1, 70);
    const BlockMap map = map_blocks(mask, extent, size);
    ASSERT_EQ(std::ssize(map.kinds), element_count(map.shape));
    for (int64_t plane = 0; plane < map.shape[0] * map.shape[1]; ++plane) {
      for (int64_t i = 0; i < map.shape[2] * size; ++i) {
        for (int64_t j = 0; j < map.shape[3] * size; ++j) {
          const int64_t kind = map.kinds[(plane * map.shape[2] + i / size) * map.shape[3] + j / size];
          ASSERT_EQ(map.patterns.values[(kind * size + i % size) * size + j % size] != 0,
                    i < extent.queries && j < extent.keys &&
                        sees(plane / map.shape[1], plane % map.shape[1], i, j));
        }
      }
    }
  });
}

TEST(BlockPlan, ATreeInAnyOrderHasExactSpans) {
  Random random(5);
  std::vector<int64_t> parents(2000);
  for (int64_t token = 0; token < 2000; ++token) parents[token] = random.between(-1, token - 1);
  EXPECT_TRUE(exact_spans(Plan(masks::tree(parents), {2000, 2000})));
  EXPECT_FALSE(exact_spans(Plan(masks::tree(parents), {2000, 2000}, Plan::Order::kept)));
}

}  // namespace
}  // namespace grille

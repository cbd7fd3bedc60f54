#include "grille/ops/attention.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "grille/mask/parse.h"
#include "ops/reference.h"
#include "support/files.h"
#include "support/random_mask.h"
#include "support/thread_count.h"

namespace grille {
namespace {

using namespace testing;

constexpr double tolerance = 5e-6;

const masks::Predicate is_causal = [](int64_t, int64_t, int64_t i, int64_t j) { return j <= i; };

TEST(Attention, AgreesWithFloat64OnRandomMasksAndShapes) {
  Random random(21);
  constexpr std::array dims = {1, 2, 3, 5, 8, 13, 16, 20, 31, 64, 80, 128, 255, 256, 257, 511, 512};
  for (int round = 0; round < 150; ++round) {
    const int64_t kv_heads = random.between(1, 2);
    Extent extent{.keys = random.between(1, round % 10 == 0 ? 330 : 110),
                  .batch = random.between(1, 2),
                  .heads = kv_heads * random.between(1, 3)};
    extent.queries = random.uniform() < 0.5 ? extent.keys : random.between(1, extent.keys + 5);
    const int64_t dim = dims[round % dims.size()];
    const int64_t value_dim = round % 3 == 0 ? random.between(1, 40) : dim;
    const Tensor q = random_tensor(random, {extent.batch, extent.heads, extent.queries, dim});
    const Tensor k = random_tensor(random, {extent.batch, kv_heads, extent.keys, dim});
    const Tensor v = random_tensor(random, {extent.batch, kv_heads, extent.keys, value_dim});
    const MaskCase mask = random_mask(random, extent);
    const std::vector<double> expected = reference_attention(q, k, v, mask.sees, 1 / std::sqrt(dim));
    on_every_target([&] {
      EXPECT_LT(largest_difference(attention(q, k, v, parse_mask(mask.text)).floats(), expected), tolerance)
          << round;
    });
  }
}

TEST(Attention, AFewQueriesAgreeWithFloat64AndReadNoHiddenValue) {
  Random random(25);
  for (int round = 0; round < 40; ++round) {
    const Extent extent{random.between(2, 8), random.between(64, round % 4 == 0 ? 600 : 90), 1, 4};
    const int64_t dim = random.between(1, 140);
    const Tensor q = random_tensor(random, {1, 4, extent.queries, dim});
    const Tensor k = random_tensor(random, {1, 2, extent.keys, dim});
    Tensor v = random_tensor(random, {1, 2, extent.keys, dim});
    v.floats().back() = NAN;
    const MaskCase mask = random_mask(random, extent);
    const std::vector<double> expected = reference_attention(q, k, v, mask.sees, 1 / std::sqrt(dim));
    on_every_target([&] {
      EXPECT_LT(largest_difference(attention(q, k, v, parse_mask(mask.text)).floats(), expected), tolerance)
          << round;
    });
  }
}

TEST(Attention, AgreesWithFloat64OnReorderedKeysThatAreWorthACopy) {
  Random random(26);
  std::vector<int64_t> ranks(1100);
  for (int64_t& rank : ranks) rank = random.between(0, 5000);
  const Tensor q = random_tensor(random, {1, 2, 1100, 3});
  const Tensor kv = random_tensor(random, {1, 1, 1100, 3});
  const auto sees = [&](int64_t, int64_t, int64_t i, int64_t j) { return ranks[j] <= ranks[i]; };
  const Mask mask = parse_mask(fmt::format("order([{}])", fmt::join(ranks, ", ")));
  EXPECT_LT(largest_difference(attention(q, kv, kv, mask).floats(),
                               reference_attention(q, kv, kv, sees, 1 / std::sqrt(3))),
            tolerance);
}

TEST(Attention, SurvivesScoresThatWouldOverflowAPlainSoftmax) {
  Random random(22);
  Tensor q = random_tensor(random, {1, 1, 300, 1});
  Tensor k = Tensor::empty({1, 1, 300, 1});
  for (float& query : q.floats()) query = query < 0 ? -1 : 1;
  for (int key = 0; key < 300; ++key) k.floats()[key] = static_cast<float>(key * 37 % 300) * 1e6F;
  const Tensor v = random_tensor(random, {1, 1, 300, 4});
  const std::vector<double> expected = reference_attention(q, k, v, is_causal, 3);
  on_every_target([&] {
    EXPECT_LT(largest_difference(attention(q, k, v, masks::causal(), {.scale = 3}).floats(), expected),
              tolerance);
  });
}

TEST(Attention, NonFiniteKeysAndValuesReachOnlyTheRowsThatSeeThem) {
  Random random(23);
  const Tensor q = random_tensor(random, {1, 1, 150, 20});
  const Tensor k = random_tensor(random, {1, 1, 150, 20});
  const Tensor v = random_tensor(random, {1, 1, 150, 20});
  on_every_target([&] {
    const Tensor clean = attention(q, k, v, masks::window(9));
    for (const float poison : {NAN, INFINITY, -INFINITY}) {
      for (const bool in_key : {true, false}) {
        Tensor spoiled = (in_key ? k : v).clone();
        std::ranges::fill(spoiled.floats().subspan(70 * 20, 20), poison);
        const Tensor out = attention(q, in_key ? spoiled : k, in_key ? v : spoiled, masks::window(9));
        for (int row = 0; row < 150; ++row) {
          if (row >= 70 && row < 79) {
            ASSERT_FALSE(std::isfinite(out.floats()[row * 20])) << row;
          } else {
            ASSERT_TRUE(same_bits(out.floats().subspan(row * 20, 20), clean.floats().subspan(row * 20, 20)))
                << row;
          }
        }
      }
    }
  });
}

TEST(Attention, GivesZeroWhereThereAreNoKeys) {
  const Tensor none = Tensor::zeros({1, 1, 0, 2});
  const Tensor q = Tensor::from({1, 1, 1, 2}, std::array{NAN, 1.0F});
  EXPECT_TRUE(same_bits(attention(q, none, none, masks::full()).floats(), std::array{0.0F, 0.0F}));
  EXPECT_TRUE(same_bits(attention(q, q, q, ~masks::full()).floats(), std::array{0.0F, 0.0F}));
  EXPECT_EQ(attention(none, q, q, masks::full()).size(), 0);
}

TEST(Attention, PlacesQueriesByOffsetAndIndex) {
  const Tensor q = Tensor::zeros({1, 1, 2, 1});
  const Tensor k = Tensor::zeros({1, 1, 4, 1});
  const Tensor v = Tensor::from({1, 1, 4, 1}, std::array{1.0F, 2.0F, 4.0F, 8.0F});
  EXPECT_TRUE(
      same_bits(attention(q, k, v, masks::causal(), {.q_offset = 0}).floats(), std::array{1.0F, 1.5F}));
  EXPECT_TRUE(
      same_bits(attention(q, k, v, masks::causal(), {.q_index = {3, 1}}).floats(), std::array{3.75F, 1.5F}));
}

TEST(Attention, GivesTheSameBitsOnAnyNumberOfThreads) {
  Random random(24);
  const Tensor x = random_tensor(random, {2, 3, 200, 16});
  const auto on_threads = [&](int count) {
    const ThreadCountScope threads(count);
    return attention(x, x, x, masks::causal());
  };
  EXPECT_TRUE(same_bits(on_threads(3).floats(), on_threads(1).floats()));
}

TEST(Attention, NamesWhatDoesNotFit) {
  const auto run = [](const Shape& q, const Shape& k, const Shape& v, const Mask& mask = masks::full()) {
    return [=] { attention(Tensor::zeros(q), Tensor::zeros(k), Tensor::zeros(v), mask); };
  };
  EXPECT_TRUE(fails_with("q is [4, 8]", run({4, 8}, {1, 1, 4, 8}, {1, 1, 4, 8})));
  EXPECT_TRUE(fails_with("same batch and dim", run({1, 1, 4, 8}, {1, 1, 4, 6}, {1, 1, 4, 8})));
  EXPECT_TRUE(fails_with("heads and length", run({1, 1, 4, 8}, {1, 1, 4, 8}, {1, 1, 5, 8})));
  EXPECT_TRUE(fails_with("multiple", run({1, 3, 4, 8}, {1, 2, 4, 8}, {1, 2, 4, 8})));
  EXPECT_TRUE(fails_with("from 1 to 512", run({1, 1, 4, 513}, {1, 1, 4, 513}, {1, 1, 4, 8})));
  EXPECT_TRUE(
      fails_with("covers 8 keys", run({1, 1, 4, 8}, {1, 1, 4, 8}, {1, 1, 4, 8}, masks::documents({8}))));
}

TEST(Attention, DecodesOneQueryAsItsDefinitionSays) {
  Random random(23);
  for (int round = 0; round < 12; ++round) {
    const int64_t keys = random.between(1, 700);
    const int64_t dim = random.between(1, 80);
    const Tensor q = random_tensor(random, {2, 6, 1, dim});
    Tensor k = random_tensor(random, {2, 2, keys, dim});
    Tensor v = random_tensor(random, {2, 2, keys, random.between(1, 140)});
    const masks::Predicate sees = [round](int64_t row, int64_t head, int64_t, int64_t j) {
      return j > 0 && (round % 2 == 0 || (j * j + row) % 7 < head);
    };
    const std::vector<double> expected = reference_attention(q, k, v, sees, 1 / std::sqrt(dim));
    k.floats()[0] = v.floats()[0] = NAN;
    on_every_target([&] {
      EXPECT_LT(largest_difference(attention(q, k, v, masks::matrix(sees)).floats(), expected), 2e-6)
          << round;
    });
  }
}

}  // namespace
}  // namespace grille

#include "grille/mask/pack.h"

#include <set>

#include "grille/core/random.h"
#include "grille/mask/parse.h"
#include "grille/mask/plan.h"
#include "support/files.h"

namespace grille {
namespace {

using Ids = std::vector<int64_t>;

std::vector<Ids> random_sequences(Random& random, int64_t count) {
  std::vector<Ids> all(count);
  for (Ids& own : all) {
    own.resize(random.between(0, 6));
    for (int64_t& id : own) id = random.between(-1, 1);
  }
  return all;
}

std::vector<std::span<const int64_t>> views_of(const std::vector<Ids>& all) {
  return {all.begin(), all.end()};
}

int64_t distinct_prefixes(const std::vector<Ids>& all, std::span<const int64_t> chosen) {
  std::set<Ids> prefixes;
  for (const int64_t own : chosen) {
    for (auto end = all[own].end(); end != all[own].begin(); --end) prefixes.emplace(all[own].begin(), end);
  }
  return std::ssize(prefixes);
}

void expect_trie_of(const std::vector<Ids>& all, const Packed& packed) {
  ASSERT_EQ(std::ssize(packed.ids), distinct_prefixes(all, packed.sequences));
  for (size_t own = 0; own < packed.sequences.size(); ++own) {
    Ids ids;
    int64_t parent = -1;
    for (const int64_t slot : packed.index[own]) {
      ASSERT_EQ(packed.parents[slot], std::exchange(parent, slot));
      ASSERT_EQ(packed.positions[slot], std::ssize(ids));
      ids.push_back(packed.ids[slot]);
    }
    ASSERT_EQ(ids, all[packed.sequences[own]]);
  }
  Ids path;  // depth first, a token's parent is on the path to the token before
  for (int64_t slot = 0; slot < std::ssize(packed.ids); ++slot) {
    path.resize(packed.positions[slot]);
    ASSERT_EQ(packed.parents[slot], path.empty() ? -1 : path.back());
    path.push_back(slot);
  }
  ASSERT_EQ(packed.mask().positions(std::ssize(packed.ids)), packed.positions);
}

TEST(Pack, HoldsEachPrefixOnceDepthFirst) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const std::vector<Ids> all = random_sequences(random, random.between(0, 30));
    const Packed packed = pack(views_of(all));
    ASSERT_EQ(packed.sequences.size(), all.size());
    expect_trie_of(all, packed);
  }
}

TEST(Pack, KeepsBranchesInTheOrderOfTheirFirstSequence) {
  const Packed packed = pack(views_of({{9, 5}, {2}, {9, 1, 4}, {9, 5, 3}}));
  EXPECT_EQ(packed.ids, (Ids{9, 5, 3, 1, 4, 2}));
  EXPECT_EQ(packed.saving(), 9.0 / 6);
}

TEST(Pack, CutsAsWellAsTryingEveryCut) {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    const std::vector<Ids> all = random_sequences(random, 8);
    const int64_t most = random.between(6, 16);
    const Ids order = prefix_order(views_of(all)).sequences;
    std::pair<int64_t, int64_t> best{INT64_MAX, 0};
    for (unsigned cuts = 128; cuts < 256; ++cuts) {
      std::pair<int64_t, int64_t> cost;
      for (int begin = 0, end = 1; end <= 8; ++end) {
        if ((cuts >> (end - 1) & 1) == 0) continue;
        const int64_t tokens = distinct_prefixes(all, std::span(order).subspan(begin, end - begin));
        cost = {cost.first + (tokens > most ? 1000 : tokens), cost.second + 1};
        begin = end;
      }
      best = std::min(best, cost);
    }
    std::pair<int64_t, int64_t> cost;
    std::multiset<int64_t> held;
    for (const Packed& packed : pack(views_of(all), most)) {
      expect_trie_of(all, packed);
      ASSERT_LE(std::ssize(packed.ids), most);
      cost = {cost.first + std::ssize(packed.ids), cost.second + 1};
      held.insert(packed.sequences.begin(), packed.sequences.end());
    }
    ASSERT_EQ(cost, best);
    ASSERT_EQ(held, std::multiset(order.begin(), order.end()));
  }
  EXPECT_TRUE(testing::fails_with("sequence 1 has 3 tokens", [] { pack(views_of({{1}, {1, 2, 3}}), 2); }));
}

TEST(Paths, CountPositionsAlongEachPath) {
  const auto positions = [](const char* text) { return parse_mask(text).positions(6); };
  EXPECT_EQ(positions("paths([-1, 0, 1, 1, 3, -1])"), (Ids{0, 1, 2, 2, 3, 0}));
  EXPECT_EQ(positions("paths([5, 0, 5, 2, 3, -1], window(2))"), (Ids{1, 2, 1, 2, 3, 0}));
  EXPECT_EQ(positions("paths([-1, 0, 1, 1, 3, 0]) & padding([1, 0, 1, 1, 1, 1])"), (Ids{0, 1, 1, 1, 2, 1}));
  EXPECT_EQ(positions("documents([3, 3], paths([-1, 0, 0]))"), (Ids{0, 1, 1, 0, 1, 1}));
  EXPECT_EQ(positions("tree([-1, 0, 1, 1, 3, -1])"), (Ids{0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(testing::fails_with("token 1 different parents",
                                  [] { parse_mask("paths([-1, 0]) & paths([-1, -1])").positions(2); }));
  EXPECT_TRUE(testing::fails_with("a path has 3", [] { parse_mask("paths([-1, 0, 1], order([0, 1]))"); }));
  EXPECT_TRUE(testing::fails_with("paths: token 0 is its own", [] { parse_mask("paths([1, 0])"); }));
}

// Each token of the spine starts a chain, so walking whole paths would take 10^11 steps.
TEST(Paths, PlanAWindowWithoutWalkingToTheRoot) {
  constexpr int64_t tokens = 600'000;
  Ids parents(tokens, -1);
  for (int64_t token = 1; token < tokens; ++token) parents[token] = (token - 1) / 2 * 2;
  const Plan plan(masks::paths(parents, masks::window(2) | masks::prefix(1)), {tokens, tokens});
  EXPECT_EQ(plan.visible(), 1 + 2 * 2 + 3 * (tokens - 3));
}

}  // namespace
}  // namespace grille

#include "grille/mask/check.h"

#include <algorithm>
#include <array>

#include "grille/mask/parse.h"
#include "support/files.h"
#include "support/random_mask.h"

namespace grille {
namespace {

using testing::fails_with;
using Grid = std::vector<std::vector<int>>;
constexpr int unreached = 1000;

/// A stack of random masks, and the fewest hops from each position to each token, found pair by pair.
struct BruteForce {
  BruteForce(Random& random, int64_t tokens, int64_t depth, const std::vector<int64_t>& ranks)
      : length(tokens) {
    const int64_t period = random.uniform() < 0.5 ? 1 : depth;
    for (int64_t layer = 0; layer < depth; ++layer) {
      testing::MaskCase mask =
          layer < period ? testing::random_mask(random, {length, length, 1, 2}, 2) : cases[0];
      if (layer < period && random.uniform() < 0.6) {  // mostly local, so that paths get long
        mask = {mask.text + " & band(2, 1)", [sees = mask.sees](int64_t b, int64_t h, int64_t i, int64_t j) {
                  return sees(b, h, i, j) && j >= i - 2 && j <= i + 1;
                }};
      }
      if (layer < period) masks.push_back(parse_mask(mask.text));
      cases.push_back(mask);
    }
    Grid content(length, std::vector(length, unreached));
    observed = content;
    for (int64_t i = 0; i < length; ++i) content[i][i] = 0;
    for (int64_t layer = 0; layer < depth; ++layer) {
      const Grid below = content;
      for (int64_t i = 0; i < length; ++i) {
        for (int64_t j = 0; j < length; ++j) {
          if (!sees(layer, i, j)) continue;
          const bool is_observed = ranks.empty() || ranks[j] < ranks[i];
          for (int64_t token = 0; token < length; ++token) {
            content[i][token] = std::min(content[i][token], below[j][token] + 1);
            if (is_observed) observed[i][token] = std::min(observed[i][token], below[j][token] + 1);
          }
        }
      }
      after.push_back(content);
    }
  }

  bool sees(int64_t layer, int64_t i, int64_t j) const {
    return cases[layer].sees(0, 0, i, j) || cases[layer].sees(0, 1, i, j);
  }

  void expect_finding(const MaskReport& report, const std::string& name,
                      const std::function<bool(int64_t, int64_t)>& is_fault) const {
    int64_t positions = 0;
    int fewest = unreached;
    for (int64_t i = 0; i < length; ++i) {
      int own = unreached;
      for (int64_t token = 0; token < length; ++token)
        own = std::min(
            own, is_fault(i, token) ? (name == "future" ? observed : after.back())[i][token] : unreached);
      positions += own < unreached ? 1 : 0;
      fewest = std::min(fewest, own);
    }
    const auto found = std::ranges::find(report.findings, name, &Finding::check);
    ASSERT_EQ(found == report.findings.end() ? 0 : found->positions, positions) << name;
    if (positions == 0) return;
    const std::vector<Hop>& path = found->path;
    ASSERT_EQ(path.size(), fewest) << name;
    EXPECT_TRUE(is_fault(path.front().reader, path.back().key));
    for (size_t at = 0; at < path.size(); ++at) {
      EXPECT_TRUE(cases[path[at].layer - 1].sees(0, path[at].head, path[at].reader, path[at].key));
      EXPECT_TRUE(at == 0 || (path[at].reader == path[at - 1].key && path[at].layer < path[at - 1].layer));
    }
  }

  void expect_facts(const MaskFacts& facts) const {
    std::vector<int64_t> empty;
    std::vector<int64_t> unseen;
    for (int64_t position = 0; position < length; ++position) {
      bool is_empty = false;
      bool is_seen = false;
      for (int64_t plane = 0; plane < 2 * std::ssize(cases); ++plane) {
        bool sees_any = false;
        for (int64_t other = 0; other < length; ++other) {
          sees_any = sees_any || cases[plane / 2].sees(0, plane % 2, position, other);
          is_seen = is_seen || cases[plane / 2].sees(0, plane % 2, other, position);
        }
        is_empty = is_empty || !sees_any;
      }
      if (is_empty) empty.push_back(position);
      if (!is_seen) unseen.push_back(position);
    }
    EXPECT_EQ(facts.empty_rows, empty);
    EXPECT_EQ(facts.unseen_keys, unseen);
    for (size_t layer = 0; layer < after.size(); ++layer) {
      ReceptiveField field;
      for (int64_t pair = 0; pair < length * length; ++pair) {
        const int64_t i = pair / length;
        const int64_t j = pair % length;
        if (after[layer][i][j] < unreached)
          field = {field.tokens + (i + 1 == length ? 1 : 0), std::max(field.back, i - j),
                   std::max(field.ahead, j - i)};
      }
      const ReceptiveField& own = facts.receptive_field[layer];
      EXPECT_EQ((std::array{own.tokens, own.back, own.ahead}),
                (std::array{field.tokens, field.back, field.ahead}));
    }
  }

  int64_t length;
  std::vector<testing::MaskCase> cases;
  std::vector<Mask> masks;
  Grid observed;
  std::vector<Grid> after;
};

TEST(Check, AgreesWithBruteForceReachability) {
  Random random(61);
  int long_paths = 0;
  for (int round = 0; round < 400; ++round) {
    SCOPED_TRACE(round);
    const int64_t length = random.between(1, round % 20 < 2 ? 70 : 14);
    CheckOptions options{length, random.between(1, 5)};
    std::vector<int64_t> ranks;
    if (round % 2 == 1) {
      ranks = testing::random_permutation(random, length);
      options.objective = Objective::permutation;
      options.ranks = ranks;
    }
    const BruteForce truth(random, length, options.layers, ranks);
    options.unscored = random.between(0, length);
    const int64_t edge = random.between(0, length);
    std::vector<int64_t> keep(length);
    for (int64_t& flag : keep) flag = random.uniform() < 0.75 ? 1 : 0;
    keep[random.between(0, length - 1)] = 1;
    options.documents = {edge, length - edge};
    options.padding = keep;

    const MaskReport report = check(truth.masks, options);
    truth.expect_finding(report, "future", [&](int64_t i, int64_t j) {
      return keep[i] + keep[j] == 2 && (ranks.empty() ? i >= options.unscored && j > i
                                                      : ranks[i] >= options.unscored && ranks[j] >= ranks[i]);
    });
    truth.expect_finding(report, "packing", [&](int64_t i, int64_t j) {
      return keep[i] + keep[j] == 2 && (i < edge) != (j < edge);
    });
    truth.expect_finding(report, "padding", [&](int64_t i, int64_t j) { return keep[i] > keep[j]; });
    truth.expect_facts(report.facts[0]);
    for (const Finding& finding : report.findings) long_paths += finding.path.size() > 1 ? 1 : 0;
  }
  EXPECT_GT(long_paths, 20);
}

MaskReport check_text(const std::string& text, const CheckOptions& options) {
  return check(std::array{parse_mask(text)}, options);
}

TEST(Check, FindsALeakThatTakesTwoLayers) {
  const std::string mask = "causal | global_tokens([0])";
  EXPECT_TRUE(check_text(mask, {.length = 10, .layers = 1, .unscored = 1}).ok());
  EXPECT_EQ(check_text(mask, {.length = 10, .layers = 2, .unscored = 1}).findings.at(0).message,
            "8 positions have a leak. One is to a later token: position 1 reads 0 in layer 2, which read 9 "
            "in layer 1.");
}

TEST(Check, FindsALeakInAMaskThatLooksBothWays) {
  EXPECT_FALSE(check_text("dilated(2)", {8, 1}).ok());
}

TEST(Check, PassesAPrefixOnlyIfItsLeaksAreUnscored) {
  EXPECT_TRUE(check_text("causal | prefix(4)", {.length = 8, .layers = 3, .unscored = 3}).ok());
  EXPECT_FALSE(check_text("causal | prefix(4)", {.length = 8, .layers = 3, .unscored = 2}).ok());
}

TEST(Check, FindsAQueryStreamThatSeesItsOwnToken) {
  CheckOptions two_streams{4, 3, Objective::permutation};
  EXPECT_TRUE(check_text("order([2, 0, 0, 1])", two_streams).ok());
  two_streams.query_mask = parse_mask("order([2, 0, 0, 1])");
  EXPECT_EQ(check_text("order([2, 0, 0, 1])", two_streams).findings.at(0).positions, 4);
}

TEST(Check, NamesTheBatchRowOfALeak) {
  const MaskReport rows =
      check_text("documents([[2, 2], [1, 3]], causal)", {.length = 4, .documents = {{2, 2}}});
  ASSERT_EQ(rows.findings.size(), 1);
  EXPECT_EQ(rows.findings[0].batch_row, 1);
}

TEST(Check, SaysWhereACacheIsExactAndHowLargeItGets) {
  const auto cache = [](const std::string& text) {
    const MaskFacts facts = check_text(text, {100, 2}).facts[0];
    return std::array{facts.cache_exact_from, facts.exact_cuts, facts.cache_entries};
  };
  using Numbers = std::array<int64_t, 3>;
  EXPECT_EQ(cache("causal & (window(20) | prefix(4))"), (Numbers{0, 99, 24}));
  EXPECT_EQ(cache("causal | prefix(10)"), (Numbers{10, 90, 100}));
  EXPECT_EQ(cache("block_causal(25)"), (Numbers{100, 3, 100}));
}

TEST(Check, NamesWhatDoesNotFit) {
  EXPECT_TRUE(fails_with("documents cover 3 tokens",
                         [] { check_text("causal", {.length = 4, .documents = {{1, 2}}}); }));
  EXPECT_TRUE(fails_with("Give the ranks", [] { check_text("causal", {4, 1, Objective::permutation}); }));
  EXPECT_TRUE(
      fails_with("permutation objective", [] { check_text("causal", {.length = 2, .ranks = {{1, 0}}}); }));
  EXPECT_TRUE(fails_with("2 masks", [] { check(std::array{masks::full(), masks::full()}, {4, 1}); }));
  EXPECT_TRUE(fails_with("only pads", [] { check_text("full", {.length = 2, .padding = {{0, 0}}}); }));
  EXPECT_TRUE(fails_with("its array",
                         [] { check(std::array{masks::matrix([](auto...) { return true; })}, {4, 3}); }));
}

bool shows_a_pair_that_the_other_hides(const testing::MaskCase& one, const testing::MaskCase& other,
                                       const Extent& extent) {
  for (int64_t plane = 0; plane < extent.batch * extent.heads; ++plane) {
    const int64_t batch_row = plane / extent.heads;
    const int64_t head = plane % extent.heads;
    for (int64_t query = 0; query < extent.queries; ++query) {
      for (int64_t key = 0; key < extent.keys; ++key) {
        if (one.sees(batch_row, head, query, key) && !other.sees(batch_row, head, query, key)) return true;
      }
    }
  }
  return false;
}

TEST(Compare, AgreesWithTheDefinitionsPairByPair) {
  Random random(62);
  for (int round = 0; round < 200; ++round) {
    const int64_t length = random.between(1, 50);
    const testing::MaskCase first = testing::random_mask(random, {length, length, 2, 2}, 1);
    const testing::MaskCase second = testing::random_mask(random, {length, length, 2, 2}, 1);
    const Comparison comparison = compare(parse_mask(first.text), parse_mask(second.text), length);
    for (const auto& [pair, shows, hides] :
         {std::tuple{comparison.only_first, first, second}, {comparison.only_second, second, first}}) {
      ASSERT_EQ(pair.has_value(), shows_a_pair_that_the_other_hides(shows, hides, {length, length, 2, 2}));
      if (!pair) continue;
      EXPECT_TRUE(shows.sees(pair->batch_row, pair->head, pair->query, pair->key));
      EXPECT_FALSE(hides.sees(pair->batch_row, pair->head, pair->query, pair->key));
    }
  }
  EXPECT_EQ(compare(masks::window(3), masks::band(2, 0), 9).relation(), "equal");
  EXPECT_EQ(compare(masks::causal(), masks::window(3), 9).relation(), "contains");
}

}  // namespace
}  // namespace grille

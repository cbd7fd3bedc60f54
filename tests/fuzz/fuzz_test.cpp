#include <set>

#include "fuzz/targets.h"
#include "grille/core/random.h"
#include "support/files.h"
#include "support/mutate.h"

namespace grille::testing {
namespace {

class Fuzz : public ::testing::TestWithParam<const char*> {};

// A seed whose name starts with "refused" is one that once did harm.
TEST_P(Fuzz, SeedsAreReadAndTheirMutantsReadOrRefused) {
  const std::set<std::filesystem::path> seeds(
      std::filesystem::directory_iterator(std::filesystem::path(GRILLE_SEEDS) / GetParam()), {});
  ASSERT_FALSE(seeds.empty());
  Random random(1);
  for (const std::filesystem::path& seed : seeds) {
    const std::string bytes = contents_of(seed);
    EXPECT_EQ(feed(GetParam(), bytes), !seed.filename().string().starts_with("refused")) << seed;
    for (size_t round = 0; round < 1500 / seeds.size(); ++round)
      ASSERT_NO_THROW(feed(GetParam(), mutated(bytes, random, random.between(1, 3))))
          << seed << ", round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzz, ::testing::ValuesIn(fuzz_targets),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace grille::testing

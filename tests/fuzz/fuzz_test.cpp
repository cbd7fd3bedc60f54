#include <set>

#include "fuzz/targets.h"
#include "grille/core/random.h"
#include "support/files.h"

namespace grille::testing {
namespace {

std::string mutated(std::string bytes, Random& random) {
  for (int64_t edits = random.between(1, 3); edits > 0 && !bytes.empty(); --edits) {
    const auto place = [&] { return static_cast<size_t>(random.between(0, std::ssize(bytes) - 1)); };
    const size_t at = place();
    const int64_t kind = random.between(0, 3);
    if (kind == 0) bytes.erase(at, random.between(1, 8));
    if (kind == 1) bytes.insert(at, bytes.substr(place(), random.between(1, 16)));
    if (kind == 2) bytes[at] = static_cast<char>(random.bits());
    if (kind == 3)
      bytes[at] =
          "\0\1\x7f\xff"
          "09-,"[random.between(0, 7)];
  }
  return bytes;
}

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
      ASSERT_NO_THROW(feed(GetParam(), mutated(bytes, random))) << seed << ", round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Fuzz, ::testing::ValuesIn(fuzz_targets),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace grille::testing

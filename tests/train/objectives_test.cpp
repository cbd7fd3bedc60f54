#include <algorithm>
#include <map>

#include "grille/io/file.h"
#include "support/files.h"
#include "train/setup.h"

namespace grille::train {
namespace {

using namespace testing;

/// Draws many examples of one document of 200 different words.
class Targets : public ::testing::Test {
 protected:
  std::vector<Example> draw(const std::string& objective) {
    std::string text;
    for (int word = 0; word < 200; ++word) text += " w" + std::to_string(word);
    io::write_file(folder.path() / "text.txt", text);
    recipe.objective = objective;
    recipe.model = {.width = 8, .layers = 1, .heads = 1};
    recipe.data = {.train = folder.path() / "text.txt", .tokenizer = "words", .cache = folder.path()};
    setup.emplace(recipe, Observer());
    std::vector<Example> all;
    for (uint64_t seed = 0; seed < 1000; ++seed) {
      for (Example& example : setup->objective->examples(*setup->train, std::array{Piece{0, 0, 200}}, seed))
        all.push_back(std::move(example));
    }
    return all;
  }

  Token original(int64_t position) const { return setup->train->tokens[position - 1]; }

  ScratchFolder folder;
  Recipe recipe;
  std::optional<train::Setup> setup;
};

TEST_F(Targets, OfMaskedAreFifteenPercentAndOfThoseEightyTenTen) {
  double masked = 0;
  double kept = 0;
  double count = 0;
  for (const auto& [sequence, targets, remembered] : draw("masked")) {
    ASSERT_EQ(sequence.tokens.size(), 202);
    size_t next = 0;
    for (int64_t position = 1; position <= 200; ++position) {
      const Token token = sequence.tokens[position];
      if (next == targets.size() || (*sequence.outputs)[next] != position) {
        ASSERT_EQ(token, original(position));
        continue;
      }
      ASSERT_EQ(targets[next++], original(position));
      ASSERT_TRUE(token == setup->tokenizer->special().mask || !setup->tokenizer->is_special(token));
      masked += token == setup->tokenizer->special().mask ? 1 : 0;
      kept += token == original(position) ? 1 : 0;
      ++count;
    }
    ASSERT_EQ(next, targets.size());
  }
  EXPECT_NEAR(count / 200'000, 0.15, 0.001);
  EXPECT_NEAR(masked / count, 0.8, 0.01);
  EXPECT_NEAR(kept / count, 0.1, 0.01);
}

TEST_F(Targets, InSpansAreASixthAndEachLengthIsAsLikelyAsItsInverse) {
  recipe.targets.spans = true;
  std::map<int64_t, double> spans;
  double count = 0;
  for (const Example& example : draw("permutation")) {
    const std::vector<int64_t>& places = *example.sequence.outputs;
    for (size_t index = 0, start = 0; index < places.size(); ++index, ++count) {
      if (index + 1 < places.size() && places[index + 1] == places[index] + 1) continue;
      ++spans[static_cast<int64_t>(index + 1 - std::exchange(start, index + 1))];
    }
  }
  EXPECT_NEAR(count / 200'000, 1.0 / 6, 0.003);
  // A few spans touch, or are cut by the text's ends.
  for (int64_t length = 2; length <= 5; ++length)
    EXPECT_NEAR(spans[length] * static_cast<double>(length) / spans[1], 1, 0.12) << length;
}

TEST_F(Targets, OfPermutationLeaveTheTokensWhereTheyAre) {
  recipe.targets.share = 0.5;
  recipe.permutation.orders = 3;
  const std::vector<Example> examples = draw("permutation");
  ASSERT_EQ(examples.size(), 3000);
  EXPECT_NE(examples[0].sequence.outputs, examples[1].sequence.outputs);
  for (const Example& example : std::span(examples).first(6)) {
    ASSERT_EQ(example.targets.size(), 100);
    for (int64_t position = 1; position <= 200; ++position)
      ASSERT_EQ(example.sequence.tokens[position], original(position));
  }
}

}  // namespace
}  // namespace grille::train

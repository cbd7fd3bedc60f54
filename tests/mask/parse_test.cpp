#include "grille/mask/parse.h"

#include "support/files.h"
#include "support/random_mask.h"

namespace grille {
namespace {

using namespace masks;
using testing::fails_with;

TEST(Parse, BindsNotThenAndThenOr) {
  EXPECT_EQ(parse_mask("~causal & full | diagonal"), (~causal() & full()) | diagonal());
  EXPECT_EQ((causal() & (window(2) | prefix(4))).to_string(), "causal & (window(2) | prefix(4))");
  EXPECT_EQ((~(causal() & full())).to_string(), "~(causal & full)");
}

TEST(Parse, TakesNamedArgumentsAndPythonSpellings) {
  EXPECT_EQ(parse_mask(" band( after=2,\n before=1, ) "), band(1, 2));
  EXPECT_EQ(parse_mask("documents([1, 2], inner=causal())"), documents({1, 2}, causal()));
  EXPECT_EQ(parse_mask("order([1, 0], True) & padding([true, False])"),
            order({1, 0}, true) & padding({1, 0}));
}

TEST(Parse, LoadsArraysThroughTheCallback) {
  const ArrayLoader loader = [](const std::string& file) {
    EXPECT_EQ(file, R"(a "b".npy)");
    return BoolArray{{1, 2}, {1, 0}};
  };
  const Mask mask = parse_mask(R"(matrix('a "b".npy'))", loader);
  EXPECT_EQ(mask, parse_mask("matrix([[1, 0]])"));
  EXPECT_EQ(mask.to_string(), R"(matrix("a \"b\".npy"))");
  EXPECT_EQ(parse_mask(mask.to_string(), loader), mask);
}

TEST(Parse, ErrorsPointAtTheColumn) {
  const std::vector<std::tuple<std::string, size_t, std::string>> cases = {
      {"", 1, "expected a mask"},
      {"causal & casual", 10, "Did you mean 'causal'?"},
      {"causal &", 9, "expected a mask"},
      {"causal full", 8, "expected '&'"},
      {"(causal", 8, "expected ')'"},
      {"window", 1, "'n' is missing"},
      {"window(", 8, "or ')'"},
      {"full | window(0)", 8, "at least 1"},
      {"window(2.5)", 8, "whole number"},
      {"window(99999999999999999999)", 8, "too large"},
      {"window(1, 2)", 11, "too many"},
      {"window(size=2)", 8, "no argument 'size'"},
      {"band(1, before=2)", 9, "given twice"},
      {"documents([1, causal])", 15, "whole number"},
      {"order([0], strict=1)", 19, "true or false"},
      {"matrix(\"x", 8, "never closed"},
      {"matrix([[1, 0], [1]])", 17, "2 entries"},
      {"padding([1]) & order([0, 1])", 14, "covers"},
  };
  for (const auto& [text, column, cause] : cases) {
    try {
      parse_mask(text);
      ADD_FAILURE() << text;
    } catch (const MaskSyntaxError& error) {
      EXPECT_EQ(error.column(), column) << text;
      EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
      EXPECT_EQ(error.pointer(), text + '\n' + std::string(column - 1, ' ') + '^');
    }
  }
}

TEST(Parse, RefusesDeepNesting) {
  for (const char symbol : {'(', '~'}) {
    EXPECT_TRUE(fails_with("nested", [&] { parse_mask(std::string(100'000, symbol) + "full"); }));
  }
  EXPECT_TRUE(fails_with("nested", [] { parse_mask("padding(" + std::string(100'000, '[')); }));
}

TEST(Parse, ReadsBackWhatAMaskPrints) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const Extent extent{6, 6, 2, 2};
    const Mask mask = parse_mask(testing::random_mask(random, extent).text);
    const Mask again = parse_mask(mask.to_string());
    ASSERT_EQ(again, mask);
    ASSERT_EQ(again.to_dense(extent), mask.to_dense(extent)) << mask.to_string();
  }
}

TEST(Parse, DamagedTextGivesAMaskOrAnError) {
  Random random(2);
  const std::string_view symbols = "()[],=&|~-019 \"x";
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text = testing::random_mask(random, {4, 4}).text;
    text[random.between(0, std::ssize(text) - 1)] = symbols[random.between(0, std::ssize(symbols) - 1)];
    try {
      parse_mask(text).to_dense({4, 4});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1500);
}

}  // namespace
}  // namespace grille

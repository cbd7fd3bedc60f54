#include "grille/infer/classify.h"

#include <cmath>

#include "infer/fixture.h"

namespace grille {
namespace {

using testing::fails_with;

class Classify : public testing::WithTinyModel {
 protected:
  double slow_score(std::vector<Token> context, const std::string& prompt, const std::string& joined,
                    const Mask& mask) const {
    const std::vector<Token> tokens = tiny.tokenizer.encode(joined);
    double total = 0;
    for (size_t next = tiny.tokenizer.encode(prompt).size(); next < tokens.size(); ++next) {
      const std::vector<float> logits = next_logits(context, mask);
      double sum = 0;
      for (const double logit : logits) sum += std::exp(logit);
      total += logits[tokens[next]] - std::log(sum);
      context.push_back(tokens[next]);
    }
    return total;
  }

  double slow_score(const std::string& prompt, const std::string& joined,
                    const Mask& mask = parse_mask("causal")) const {
    return slow_score(tiny.tokenizer.encode(prompt), prompt, joined, mask);
  }

  std::vector<std::string> texts = {"so so", "a much longer text, which needs more than one tile of queries",
                                    "", "odd"};
  ClassifyOptions options{.labels = {"bad", "good", "go on", "b"}, .prompt_template = "{text} is"};
};

TEST_F(Classify, ScoresEachLabelAsIfItRanAloneUnderAnyMaskAndPadding) {
  for (const std::string& text : mask_texts) {
    options.mask = parse_mask(text);
    std::vector<Classification> results = {classify(tiny, texts, options)};
    for (const auto& [side, batch_size] : {std::pair{Side::left, 3}, {Side::right, 4}}) {
      ClassifyOptions padded = options;
      padded.padding = Padding::masked;
      padded.pad_side = side;
      padded.batch_size = batch_size;
      results.push_back(classify(tiny, texts, padded));
    }
    for (size_t row = 0; row < texts.size(); ++row) {
      for (size_t label = 0; label < options.labels.size(); ++label) {
        const double expected =
            slow_score(texts[row] + " is", texts[row] + " is " + options.labels[label], *options.mask);
        for (const Classification& result : results)
          ASSERT_NEAR(result.scores[row][label], expected, 5e-5) << text;
      }
    }
  }
}

TEST_F(Classify, PutsOneSpaceBeforeALabelAndNoneAfterANewline) {
  texts = {"odd"};
  for (const auto& [form, prompt, joined] : {std::tuple{"{text} is   ", "odd is", "odd is good"},
                                             {"{text}:\n", "odd:\n", "odd:\ngood"},
                                             {"{text}:\n  ", "odd:\n", "odd:\ngood"},
                                             {"{text}, {text}", "odd, odd", "odd, odd good"}}) {
    options.prompt_template = form;
    EXPECT_NEAR(classify(tiny, texts, options).scores[0][1], slow_score(prompt, joined), 5e-5) << form;
  }
}

TEST_F(Classify, AttendedPaddingMakesThePadsPartOfThePrompt) {
  options.padding = Padding::attended;
  const std::vector<Token> prompt = tiny.tokenizer.encode("odd is");
  const size_t pads = tiny.tokenizer.encode(texts[1] + " is").size() - prompt.size();
  for (const Side side : {Side::left, Side::right}) {
    options.pad_side = side;
    std::vector<Token> padded = prompt;
    padded.insert(side == Side::left ? padded.begin() : padded.end(), pads, *tiny.tokenizer.special().eos);
    EXPECT_NEAR(classify(tiny, texts, options).scores[3][1],
                slow_score(padded, "odd is", "odd is good", parse_mask("causal")), 5e-5);
  }
}

TEST_F(Classify, CutsALongTextAndNeverTheQuestion) {
  options.labels = {"bad", "good"};
  texts = {"x", std::string(5000, 'x')};
  const Classification result = classify(tiny, texts, options, observer);
  EXPECT_EQ(result.cut, std::vector<int64_t>{1});
  ASSERT_EQ(warnings.size(), 1);
  const std::string kept(testing::tiny_max_length + 1 - tiny.tokenizer.encode("x is good").size(), 'x');
  EXPECT_NEAR(result.scores[1][1], slow_score(kept + " is", kept + " is good"), 5e-5);

  options.prompt_template = "{text}" + std::string(200, '?');
  EXPECT_TRUE(fails_with("template and a label alone", [&] { classify(tiny, texts, options); }));
}

TEST_F(Classify, NamesBadOptions) {
  const auto run = [&](const ClassifyOptions& bad) { return [this, bad] { classify(tiny, texts, bad); }; };
  EXPECT_TRUE(fails_with("{text}", run({{"a", "b"}, "no slot"})));
  EXPECT_TRUE(fails_with("two labels", run({{"a"}})));
  EXPECT_TRUE(fails_with("twice", run({{"a", " a"}})));
  EXPECT_TRUE(fails_with("batch size", run({.labels = {"a", "b"}, .batch_size = 0})));
  EXPECT_TRUE(
      fails_with("covers 3 tokens", run({.labels = {"a", "b"}, .mask = parse_mask("documents([1, 2])")})));
  EXPECT_TRUE(fails_with("covers 2 heads",
                         run({.labels = {"a", "b"}, .mask = parse_mask("per_head([full, full])")})));
}

TEST_F(Classify, WarnsOfEachPlaceholderThatNothingFills) {
  classify(tiny, std::array<std::string, 1>{"a {film}"},
           {.labels = {"bad", "good"}, .prompt_template = R"({query} {"a": "{text}"} {query}{{text}})"},
           observer);
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(warnings[0].starts_with("{query} in the template stays"));
  EXPECT_TRUE(warnings[1].starts_with("{{text}} in the template stays"));
}

}  // namespace
}  // namespace grille

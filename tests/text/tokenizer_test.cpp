#include <future>

#include "support/files.h"
#include "text/samples.h"

namespace grille::testing {
namespace {

std::string repeated(std::string_view unit, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += unit;
  return text;
}

TEST(Encode, MergesByRankAndThenFromTheLeft) {
  const Tokenizer tokenizer = load_from(sample_json());
  EXPECT_EQ(tokenizer.encode("ab"), (Tokens{1, 5, 9}));
  EXPECT_EQ(tokenizer.encode("aaa"), (Tokens{1, 5, 10, 6}));
  EXPECT_EQ(tokenizer.encode("a é zz"), (Tokens{1, 8, 5, 3, 4, 5, 0}));
}

TEST(Encode, AddsBosUnlessAskedNotTo) {
  const Tokenizer tokenizer = load_from(sample_json());
  EXPECT_EQ(tokenizer.encode(""), Tokens{1});
  EXPECT_EQ(tokenizer.encode("a", {.add_special_tokens = false}), Tokens{8});
  EXPECT_EQ(tokenizer.special().prefix, Tokens{1});
  EXPECT_EQ(tokenizer.special().eos, 2);
  EXPECT_EQ(tokenizer.vocab_size(), 13);
}

TEST(Encode, KeepsSpecialTokensAsTextOnlyInTheLiteralRange) {
  const Tokenizer tokenizer = load_from(sample_json());
  const auto encode = [&](std::string_view text, size_t begin, size_t end) {
    return tokenizer.encode(text, {.add_special_tokens = false, .literal = {{begin, end}}});
  };
  EXPECT_EQ(encode("<s><s><s>", 3, 6), (Tokens{1, 5, 0, 1}));
  EXPECT_EQ(encode("<s>", 2, 3), (Tokens{5, 0}));
  EXPECT_EQ(encode("<s>", 1, 1), Tokens{1});
  EXPECT_EQ(encode("[x]", 0, 3), Tokens{12});
  // This token is matched after normalizing, which moves every offset.
  EXPECT_EQ(encode("a a a </s> </s> </s>", 11, 15), (Tokens{8, 8, 8, 2, 5, 0, 2}));
  EXPECT_TRUE(fails_with("literal range", [&] { encode("a", 1, 0); }));
}

TEST(Encode, TakesAllLiteralAsARangeOverTheWholeText) {
  const Tokenizer tokenizer = load_from(sample_json());
  for (const std::string_view text : {"", "<s>", "<s>a </s> [x] é<s>"}) {
    EXPECT_EQ(tokenizer.encode(text, {.all_literal = true}),
              tokenizer.encode(text, {.literal = {{0, text.size()}}}))
        << text;
  }
  EXPECT_EQ(tokenizer.encode("<s>", {.all_literal = true}), (Tokens{1, 5, 0}));
}

TEST(Encode, RefusesInvalidUtf8) {
  const Tokenizer tokenizer = load_from(sample_json());
  for (const char* text :
       {"ab\xFF", "ab\xC3", "ab\xC0\x80", "ab\xED\xA0\x80", "ab\xF4\x90\x80\x80", "ab\x80z"}) {
    EXPECT_TRUE(fails_with("not valid UTF-8 at byte 2", [&] { tokenizer.encode(text); }));
  }
}

// Quadratic work on any of these would take minutes.
TEST(Encode, TakesAMegabyteOfOneCharacter) {
  Tokens expected(250'000, 11);
  expected.insert(expected.begin(), {1, 5});
  EXPECT_TRUE(load_from(sample_json()).encode(std::string(1'000'000, 'a')) == expected);
}

TEST(Encode, TakesAMegabyteOfCombiningMarks) {
  EXPECT_EQ(load_from(sample_json()).encode(repeated("\u0301\u0323", 250'000)), (Tokens{1, 5, 0}));
}

TEST(Encode, TakesARunLongerThanTheStackOfARegex) {
  EXPECT_EQ(load_from(sample_with_regex("(?:ab|b)+")).encode(repeated("ab", 600'000)).size(), 600'002);
}

TEST(Encode, StopsARegexThatNeverEnds) {
  const Tokenizer tokenizer = load_from(sample_with_regex("(a+)+b"));
  EXPECT_TRUE(fails_with("failed on this text", [&] { tokenizer.encode(std::string(64, 'a')); }));
}

TEST(Encode, GivesEveryThreadTheSameIds) {
  const Tokenizer tokenizer = load_from(sample_with_regex(R"(\p{L}+)"));
  const auto encode = [&] { return tokenizer.encode(repeated("a ab <s> é", 1000)); };
  std::future<Tokens> other = std::async(std::launch::async, encode);
  const Tokens here = encode();
  EXPECT_TRUE(here == other.get());
}

TEST(Decode, DropsOnlyTheFirstSpaceAndUnknownIds) {
  const Tokenizer tokenizer = load_from(sample_json());
  EXPECT_EQ(tokenizer.decode(Tokens{1, 5, 8, -1, 99, 12, 2}), " a[x]");
  EXPECT_EQ(tokenizer.decode(Tokens{1, 8}, true), "<s> a");
  EXPECT_EQ(tokenizer.decode(Tokens{8, 3}), "a\xC3");
}

TEST(TextStream, KeepsTheSpaceThatFollowsItsContext) {
  const Tokenizer tokenizer = load_from(sample_json());
  EXPECT_EQ(TextStream(tokenizer, Tokens{1, 8}).push(8), " a");
  EXPECT_EQ(TextStream(tokenizer, Tokens{1}).push(8), "a");
}

TEST(TextStream, HoldsBackHalfACharacter) {
  TextStream stream(load_from(sample_json()), Tokens{8, 3});
  EXPECT_EQ(stream.push(4), "é");
  EXPECT_EQ(stream.push(3), "");
  EXPECT_EQ(stream.push(99), "");
  EXPECT_EQ(stream.push(4), "é");
  EXPECT_EQ(stream.finish(), "");
}

TEST(TextStream, ReplacesWhatIsNoCharacter) {
  TextStream stream(load_from(sample_json()), {});
  EXPECT_EQ(stream.push(4), "\uFFFD");
  EXPECT_EQ(stream.push(3), "");
  EXPECT_EQ(stream.push(6), "\uFFFDa");
  EXPECT_EQ(stream.push(3), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.finish(), "");
}

TEST(Llama2c, EncodesAndDecodesTheStoriesTokenizer) {
  const auto path = shared_path("data/stories260K/tok512.bin");
  GRILLE_NEED_FILE(path);
  const Tokenizer tokenizer = Tokenizer::load(path);
  EXPECT_EQ(tokenizer.vocab_size(), 512);
  EXPECT_EQ(tokenizer.encode(""), Tokens{1});
  EXPECT_EQ(tokenizer.encode("Once upon a time"), (Tokens{1, 403, 407, 261, 378}));
  EXPECT_EQ(tokenizer.decode(Tokens{1, 403, 2}), "Once");
  EXPECT_EQ(tokenizer.decode(Tokens{1, 403, 2}, true), "<s> Once</s>");
  const std::string text = " two  spaces\n<s> 世界 <0x41>";
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
}

}  // namespace
}  // namespace grille::testing

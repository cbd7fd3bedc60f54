#include "grille/io/data_file.h"
#include "io/bad_files.h"
#include "support/files.h"

namespace grille::io {
namespace {

using namespace grille::testing;
using Names = std::vector<std::string>;
using Indices = std::vector<std::optional<int>>;

Names names_in(std::string_view json) {
  return read_label_names(ScratchFolder().write("labels.json", json));
}

std::vector<Example> rows_with(const Names& labels) {
  std::vector<Example> examples;
  for (const std::string& label : labels) {
    examples.push_back({.line = std::ssize(examples) + 1});
    if (!label.empty()) examples.back().label = label;
  }
  return examples;
}

Indices indices_of(const Names& labels, const Names& names, const Names& values = {},
                   const Names& trained = {}) {
  return gold_labels(rows_with(labels), {names, values, trained}, "a.txt");
}

std::string warning_of(const Names& labels, const Labels& reading) {
  std::string said;
  gold_labels(rows_with(labels), reading, "a.txt",
              {{}, [&](const std::string& message) { said += message; }});
  return said;
}

TEST(LabelNames, ComeFromAListOrAnyShapeOfJson) {
  const Names names{"so bad", "good"};
  EXPECT_EQ(read_label_names("so bad, good"), names);
  EXPECT_EQ(read_label_names(R"(["no, bad", "Sci/Tech"])"), (Names{"no, bad", "Sci/Tech"}));
  EXPECT_EQ(names_in(R"(["so bad", "good"])"), names);
  EXPECT_EQ(names_in(R"({"good": 1.0, "so bad": 0})"), names);
  EXPECT_EQ(names_in(R"({"1": "good", "0": "so bad"})"), names);
  EXPECT_EQ(names_in(R"({"id2label": {"0": "so bad", "1": "good"}, "vocab_size": 5})"), names);
  EXPECT_EQ(names_in(R"({"2": 0, "1": 1})"), (Names{"2", "1"}));
}

TEST(LabelNames, MustBeDistinctAndNumberedFromZero) {
  EXPECT_TRUE(fails_with("at least two", [] { read_label_names("good"); }));
  EXPECT_TRUE(fails_with("is empty", [] { read_label_names("a,,b"); }));
  EXPECT_TRUE(fails_with("'a' is named twice", [] { read_label_names("a,b,a"); }));
  EXPECT_TRUE(fails_with("must be 0 to 1", [] { names_in(R"({"a": 1, "b": 2})"); }));
  EXPECT_TRUE(fails_with("once each", [] { names_in(R"({"a": 0, "b": 0})"); }));
  const Reader reader = [](const std::filesystem::path& path) { read_label_names(path); };
  expect_refusal_of_stand_ins("labels.json", reader);
  expect_survival_of_corruptions("labels.json", R"({"0": "bad", "1": "good"})", reader);
}

TEST(GoldLabels, MayBeNamesOrIndices) {
  EXPECT_EQ(indices_of({"good", "0", "", "MÄSSIG", "1.0", "1,00", "1.000000e+00", "１"}, {"mäßig", "good"}),
            (Indices{1, 0, std::nullopt, 0, 1, 1, 1, 1}));
  EXPECT_EQ(indices_of({"A", "a"}, {"a", "A"}), (Indices{1, 0}));
}

TEST(GoldLabels, AreReadOneWayWhenNamesAreNumbers) {
  const Names stars{"1", "2", "3"};
  EXPECT_EQ(indices_of({"1", "3.0"}, stars), (Indices{0, 2}));
  EXPECT_EQ(indices_of({"1", "0"}, stars), (Indices{1, 0}));
  EXPECT_TRUE(fails_with("line 2: the label '0'", [&] { indices_of({"3", "0"}, stars); }));
}

TEST(GoldLabels, FollowTheValuesThatAreGiven) {
  const Names names{"bad", "good"};
  EXPECT_EQ(indices_of({"1", "2.0", ""}, names, {"1", "2"}), (Indices{0, 1, std::nullopt}));
  EXPECT_EQ(indices_of({"1", "0"}, names, {"1", "0"}), (Indices{0, 1}));
  EXPECT_EQ(indices_of({"POS", "-1"}, names, {"-1", "pos"}), (Indices{1, 0}));
  EXPECT_TRUE(fails_with("`label_values`", [&] { indices_of({"1", "2"}, names); }));
  EXPECT_TRUE(fails_with("'0' is not one of '1', '2'.", [&] { indices_of({"0"}, names, {"1", "2"}); }));
  EXPECT_TRUE(fails_with("3 values for 2", [&] { indices_of({"1"}, names, {"1", "2", "3"}); }));
  EXPECT_TRUE(fails_with("twice", [&] { indices_of({"1"}, names, {"1", "1"}); }));
  EXPECT_TRUE(fails_with("no effect", [&] { indices_of({""}, names, {"1", "2"}); }));
}

TEST(GoldLabels, FollowTheTrainedValuesWhereTheyFit) {
  const Names names{"bad", "good"};
  EXPECT_EQ(indices_of({"1", "0"}, names, {}, {"1", "0"}), (Indices{0, 1}));
  EXPECT_EQ(indices_of({"1", "2"}, names, {}, {"1", "2"}), (Indices{0, 1}));
  EXPECT_EQ(indices_of({"good", "bad"}, names, {}, {"1", "2"}), (Indices{1, 0}));
  EXPECT_EQ(indices_of({"1", "0"}, names, {}, {"1", "2"}), (Indices{1, 0}));
  EXPECT_EQ(indices_of({"1", "0"}, names, {"0", "1"}, {"1", "0"}), (Indices{1, 0}));
  EXPECT_TRUE(
      fails_with("line 3: the label '3'", [&] { indices_of({"1", "2", "3"}, names, {}, {"1", "2"}); }));
}

TEST(GoldLabels, WarnWhenAnotherReadingWouldDiffer) {
  const Names names{"bad", "good"};
  const auto warns = [](const Names& labels, const Labels& reading, const char* part) {
    return warning_of(labels, reading).find(part) != std::string::npos;
  };
  EXPECT_TRUE(warns({"1", "1", "0"}, {{"1", "2"}}, "'1' means the label '2', not '1'"));
  EXPECT_TRUE(warns({"1"}, {{"1", "2"}}, "'1' means the label '1', not '2'"));
  EXPECT_TRUE(warns({"1", "0"}, {names, {}, {"1", "0"}}, "'1' means the label 'bad', not 'good'"));
  EXPECT_TRUE(warns({"0", "1"}, {names, {}, {"1", "2"}}, "line 2"));
  EXPECT_EQ(warning_of({"1", "2"}, {{"1", "2"}}), "");
  EXPECT_EQ(warning_of({"1", "0"}, {{"0", "1"}}), "");
  EXPECT_EQ(warning_of({"1", "2"}, {names, {}, {"1", "2"}}), "");
  EXPECT_EQ(warning_of({"bad"}, {names, {}, {"1", "0"}}), "");
  EXPECT_EQ(warning_of({"1", "0"}, {names, {"1", "0"}}), "");
}

TEST(GoldLabels, CompareNumeralsByValue) {
  EXPECT_EQ(indices_of({"1.5", "0,50", "15e-1", "+.5"}, {"0.50", "1.50"}), (Indices{1, 0, 1, 0}));
  EXPECT_EQ(indices_of({"1.10", "1.1"}, {"1.1", "1.10"}), (Indices{1, 0}));
  EXPECT_NE(loose_form("12345678901234567890"), loose_form("12345678901234567891"));
}

TEST(GoldLabels, AMarkForNoLabelIsOneOnlyIfItIsListed) {
  for (const std::string mark : {"NaN", "nan", "<NA>", "#N/A", "#NUM!", "#NAME?", "NaT", "NA", "N/A", "None",
                                 "NULL", "-1", "-1.0", "-100"}) {
    EXPECT_EQ(indices_of({"1", mark, "0"}, {"bad", "good"}), (Indices{1, std::nullopt, 0}));
    EXPECT_NE(
        warning_of({"1", mark, "0"}, {{"bad", "good"}}).find("line 2: '" + mark + "' is read as no label"),
        std::string::npos);
    EXPECT_EQ(indices_of({"good", mark}, {mark, "good"}), (Indices{1, 0}));
    EXPECT_EQ(indices_of({"1", mark}, {"bad", "good"}, {mark, "1"}), (Indices{1, 0}));
  }
}

TEST(GoldLabels, MinusOneIsAmbiguousWhereItCouldBeACode) {
  const Names names{"bad", "fair", "good"};
  EXPECT_TRUE(fails_with("`label_values`", [&] { indices_of({"-1", "0", "1"}, names); }));
  EXPECT_EQ(indices_of({"-1", "0", "1"}, names, {"0", "1", "2"}), (Indices{std::nullopt, 0, 1}));
  EXPECT_EQ(indices_of({"-1", "0", "1"}, names, {"-1", "0", "1"}), (Indices{0, 1, 2}));
}

TEST(GoldLabels, AnUnknownLabelNamesItsLine) {
  for (const std::string label : {"2", "-2", "0.5", "1,000", "inf", "fine"}) {
    EXPECT_TRUE(
        fails_with("a.txt: line 2: the label '" + label, [&] { indices_of({"0", label}, {"bad", "good"}); }));
  }
}

}  // namespace
}  // namespace grille::io

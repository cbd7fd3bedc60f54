#include "grille/io/data_file.h"

#include <fmt/format.h>

#include "io/bad_files.h"
#include "support/files.h"

namespace grille::io {
namespace {

using namespace grille::testing;
using namespace std::string_literals;

struct File {
  std::string name;
  std::string contents;
  DataOptions options;
};

struct Reading {
  std::string rows;  // "label<text>" for each
  std::vector<int64_t> lines;
  std::string warnings;
};

Reading read(const File& file) {
  Reading reading;
  const Observer observer{.on_warning = [&](const std::string& message) { reading.warnings += message; }};
  for (const Example& row :
       read_examples(ScratchFolder().write(file.name, file.contents), file.options, observer)) {
    reading.rows += row.label.value_or("") + "<" + row.text + ">";
    reading.lines.push_back(row.line);
  }
  return reading;
}

void expect_rows(const File& file, std::string_view rows, std::string_view warning = "") {
  SCOPED_TRACE(file.contents);
  const Reading reading = read(file);
  EXPECT_EQ(reading.rows, rows);
  EXPECT_EQ(reading.warnings.empty(), warning.empty()) << reading.warnings;
  EXPECT_NE(reading.warnings.find(warning), std::string::npos) << reading.warnings;
}

void expect_error(const File& file, std::string_view cause, std::string_view way_out = "") {
  EXPECT_TRUE(fails_with(file.name + ": " + std::string(cause), [&] { read(file); })) << file.contents;
  EXPECT_TRUE(fails_with(way_out, [&] { read(file); })) << file.contents;
}

constexpr std::string_view clean = "1<fine, café>0<dull film>";

TEST(DataFile, SaysWhenAHeaderMayHaveBecomeARow) {
  expect_rows({"a.txt", "Kommentar\tNote\na film\tgut\n"}, "<Kommentar\tNote><a film\tgut>",
              "`format=\"tsv\"`");
  expect_rows({"a.csv", "phrase,y\na,1\nb,0\n", {.text_column = "1", .label_column = "2"}},
              "y<phrase>1<a>0<b>", "If it is a header");
  expect_rows({"a.csv", "phrase,y\na,1\nb,0\n", {.text_column = "1", .uses_labels = false}}, "<phrase><a><b>",
              "If it is a header");
  expect_rows({"a.csv", "phrase,y\na,pos\nb,pos\n", {.text_column = "1", .label_column = "2"}},
              "y<phrase>pos<a>pos<b>", "If it is a header");
  expect_error({"a.csv", "text,label\na,1\nlabel,text\n0,b\n"}, "line 3: the header comes again");
  expect_error({"a.txt", "Export\n{\"text\": \"a\"}\n"}, "line 1: 'Export' stands above JSON",
               "`format=\"lines\"`");
}

TEST(DataFile, GivesTheSameRowsHoweverTheyWereSaved) {
  for (const File& file : std::vector<File>{
           {"a.txt", "1 ||| fine, café\n0 ||| dull film\n"},
           {"a.txt", "\xef\xbb\xbf 1|||fine, café\u00a0\r\n\r\n \r\n\xef\xbb\xbf\t0 |||  dull film"},
           {"a.txt", "Label ||| Text\r1 ||| fine, café\r0 ||| dull film\r\x1a"},
           {"a.txt", "text ||| label\nfine, café ||| 1\ndull film ||| 0"},
           {"a.csv", "1 ||| fine, café\n0 ||| dull film\n"},
           {"a.csv", "text,label\n\"fine, café\",1\ndull film,0"},
           {"a.CSV", "id, Label, TEXT\r\r\n7, 1, \"fine, café\"\r\r\n,,\r\r\n8, 0, dull film,\r\r\n"},
           {"a.csv", "sentiment;review;\n1;fine, café;\n0;dull film;\n"},
           {"a.csv", "sep=;\nlabel;phrase\n1;fine, café\n0;dull film\n"},
           {"a.csv", "\xef\xbb\xbftext;label\nfine, café;1\ndull film;0", {.encoding = "utf-8-sig"}},
           {"a.csv", "1;fine, café\n0;dull film\n"},
           {"a.csv", ",text,sentence,label,class\n0,\"fine, café\",x,1,x\n1,dull film,x,0,x\n"},
           {"a.tsv", "fine, café\t1\ndull film\t0\n"},
           {"a.tsv", "text,label\n\"fine, café\",1\ndull film,0"},
           {"a.txt", "sentence\tlabel\nfine, café \t1\n\"dull film\"\t0\n"},
           {"a",
            "{\"text\": \"fine, caf\\u00e9\", \"label\": 1}\n\n{\"label\": \"0\", \"text\": \"dull film\"}"},
           {"a.json", R"([{"Text": "fine, café", "Label": 1}, {"Text": "dull film", "Label": 0}])"},
           {"a.txt", "q;a\nfine, café;1\ndull film;0", {.text_column = "Q", .label_column = "a"}},
           {"a.tsv", "x\t1\tfine, café\ny\t0\tdull film", {.text_column = "3", .label_column = "2"}},
           {"a.txt", "1 ||| fine, caf\x8e\n0 ||| dull film", {.encoding = "macintosh"}}}) {
    expect_rows(file, clean);
  }
}

TEST(DataFile, SaysWhatItSkipsOrGuesses) {
  const std::string table = "text;label\nfine, café;1\ndull film;0\n";
  expect_rows({"a.csv", "Review;\n\n# May 1, 2024\n" + table}, clean, "above the header on line 4");
  expect_rows({"a.txt", "Reviews\n\n" + table}, clean, "above the header on line 3");
  expect_rows({"a.txt", "Reviews\nlabel ||| text\n1 ||| a"}, "1<a>", "above the header on line 2");
  expect_rows({"a.csv", table + "text;label\n"}, clean, "repeats of the header, the first on line 4");
  expect_rows({"a.txt", "1 ||| fine, caf\xe9\n0 ||| dull film"}, clean, "windows-1252");
  expect_rows({"a.txt", "a\n\xcf\xf0\xe8\xe2\xe5\xf2"}, "<a><Привет>", "windows-1251");
  expect_rows({"a.txt", "label ||| text\n1 ||| a\n|||\nlabel ||| text\n0 ||| b"}, "1<a>0<b>",
              "repeats of the header");
  expect_rows({"a.csv", "text,stars\na,1\n"}, "<a>", "`label_column`");
  expect_rows({"a.csv", "text,label\na,1\nb,\n"}, "1<a><b>", "no label in 1 of the 2 rows, first on line 3");
  expect_rows({"a.json", R"([{"text": "a"}, {"text": null}])"}, "<a><>", "no text in 1 of the 2 rows");
  expect_rows({"a.txt", "1 ||| a\n0 |||\n"}, "1<a>0<>", "no text in 1 of the 2 rows");
  expect_rows({"a.txt", "a\nb ||| c\nd\n"}, "<a><b ||| c><d>", "`format=\"pipes\"`");
  expect_rows({"a.txt", "ham\ta b\nham\tc d\n"}, "<ham\ta b><ham\tc d>", "`format=\"tsv\"`");
}

TEST(DataFile, AFirstRowIsAHeaderOnlyOnEvidence) {
  for (const std::string word : {"gold", "target", "review", "comment", "text", "label", "class", "input"}) {
    const std::string rows = fmt::format("{0}<a b>x<c d>{0}<e f>", word);
    expect_rows({"a.csv", fmt::format("a b,{0}\nc d,x\ne f,{0}", word)}, rows);
    expect_rows({"a.tsv", fmt::format("{0}\ta b\nx\tc d\n{0}\te f", word)}, rows);
  }
  expect_rows({"a.csv", "review,1\na b,0"}, "1<review>0<a b>");
  expect_rows({"a.csv", "a b,NaN\nc d,1\ne f,\ng h,0.5"}, "NaN<a b>1<c d><e f>0.5<g h>", "no label in 1");
  expect_error({"a.csv", "It was a joy.,gold\nc d,x"}, "line 1: cannot tell", "`text_column`");
  expect_rows({"a.csv", "It was a joy.,gold\nc d,x", {.text_column = "1", .label_column = "2"}},
              "gold<It was a joy.>x<c d>");
  expect_rows({"a.csv", "0,1\nx y,1\nz,0"}, "1<x y>0<z>", "pandas' header");
  expect_rows({"a.csv", "text,spam\na b,spam\nc d,ham"}, "<a b><c d>", "is read as the header");
  expect_rows({"a.csv", "Full text of the review,Sentiment\na b,x\nc d,y"}, "x<a b>y<c d>", "the header");
  expect_rows({"a.csv", "phrase,gold\na b,1\nc d,0"}, "1<a b>0<c d>");
  expect_rows({"a.csv", "My phrase,gold\na b,x\nc d,y"}, "x<a b>y<c d>", "is read as the header");
}

TEST(DataFile, AFallbackNameNeverHidesOtherTextInSilence) {
  expect_rows({"a.csv", "title,content,label\nt,a,1"}, "1<a>", "that in 'title' is not read");
  expect_rows(
      {"a.jsonl", "{\"sentence\": \"a\"}\n{\"sentence\": \"b\", \"more\": [\"c\"]}", {.uses_labels = false}},
      "<a><b>", "that in 'more' is not read");
  expect_rows({"a.csv", "input,target\na,b c", {.uses_labels = false}}, "<a>",
              "that in 'target' is not read");
  expect_rows({"a.csv", "sentence,label,score,user_id\na,x,0.5,u1"}, "x<a>");
  expect_rows({"a.csv", "title,text,label\nt,a,1"}, "1<a>");
  expect_rows({"a.csv", "title,content,label\nt,a,1", {.text_column = "content"}}, "1<a>");
  expect_rows({"a.jsonl", R"({"id": "k", "story": "a"})"}, "<a>");
  expect_error({"a.jsonl", "{\"body\": \"a\"}\n{\"body\": \"b\", \"text\": \"c\"}"},
               "line 2: the new key 'text'");
}

TEST(DataFile, AJsonLabelKeepsItsSpelling) {
  expect_rows(
      {"a.json",
       R"([{"text": "1.50", "label": 1.50}, {"text": "NaN", "label": 1e2}, {"text": "c", "label": true}])"},
      "1.50<1.50>1e2<NaN>true<c>");
  expect_rows({"a.jsonl", "{\"text\": \"a\", \"label\": NaN}\n{\"text\": \"b\", \"label\": -1}"}, "<a>-1<b>",
              "no label in 1");
  expect_rows({"a.jsonl", "{\"text\": \"a\"}\n{\"text\": \"b\", \"label\": 1}"}, "<a>1<b>", "no label in 1");
}

TEST(DataFile, PlainLinesAreKeptExactly) {
  expect_rows({"a.raw", " = Title = \r\n \n\tWell, then,\t\"so\n"}, "< = Title = ><\tWell, then,\t\"so>");
  expect_rows({"a.txt", "text\n{text} and, so\n"}, "<text><{text} and, so>");
  expect_rows({"a.txt", "Hello, you\nGoodbye, all of you\n"}, "<Hello, you><Goodbye, all of you>");
  expect_rows({"a.csv", "1 ||| a,b", {.format = "lines"}}, "<1 ||| a,b>");
}

TEST(DataFile, TextMayHoldTheSeparators) {
  expect_rows({"a.txt", "1 ||| a ||| b\n"}, "1<a ||| b>");
  expect_rows({"a.txt", "text,label\na ||| b,1\nc ||| d,0\n"}, "1<a ||| b>0<c ||| d>");
  expect_rows({"a.csv", "text,label\n5\" disk,1\n\"a \"\"b\"\"\",0\n"}, "1<5\" disk>0<a \"b\">");
  expect_rows({"a.csv", "1,a film\n0,review\n"}, "1<a film>0<review>");
  expect_rows({"a.jsonl", R"({"text": " }\" ||| "})"}, "< }\" ||| >");
}

TEST(DataFile, RowsKnowTheirLines) {
  const Reading table = read({"a.csv", "\ntext,label\r\n\"a\r\n\r\nb\",1\r\n\r\nc,0"});
  EXPECT_EQ(table.rows, "1<a\n\nb>0<c>");
  EXPECT_EQ(table.lines, (std::vector<int64_t>{3, 7}));
  EXPECT_EQ(read({"a.json", "\n[\n{\n\"text\": \"a\"\n},\n\"b\"]"}).lines, (std::vector<int64_t>{3, 6}));
}

TEST(DataFile, AQuoteInATabSeparatedFileNeverSwallowsRows) {
  expect_rows({"a.tsv", "label\ttext\n1\t\"Great\" it is\n0\t\"no\n"}, "1<\"Great\" it is>0<\"no>",
              "kept as text");
  expect_rows({"a.tsv", "label\ttext\n1\t\"a\nb\"\n"}, "1<a\nb>");
  const std::string either = "label\ttext\n1\t\"a\n0\tb\"\n";
  expect_error({"a.tsv", either}, "line 2: a quote may join lines", "`format=\"tsv\"`");
  expect_rows({"a.tsv", either, {.format = "tsv"}}, "1<\"a>0<b\">");
  expect_rows({"a.tsv", either, {.format = "csv"}}, "1<a\n0\tb>");
}

TEST(DataFile, WhatIsAmbiguousNamesTheLineAndTheOption) {
  expect_error({"a.txt", "1 ||| a\nb\n0 ||| c"}, "line 2: expected 'label ||| text'", "`format=\"lines\"`");
  expect_error({"a.txt", "a ||| 1\nb ||| 0"}, "line 1: the labels seem to follow", "`format=\"pipes\"`");
  expect_error({"a.txt", "1\ta\n0\tb"}, "line 1: '1\\ta' could be text or a row", "`format=\"tsv\"`");
  expect_error({"a.csv", "q,a\nx y,1\nz,0"}, "line 1: cannot tell", "`text_column`");
  expect_error({"a.csv", "review,comment\na,b"}, "line 1: any of 'review', 'comment'", "`text_column`");
  expect_error({"a.csv", "text,label,Label\na,0,1"}, "line 1: any of 'label', 'Label'", "`label_column`");
  expect_error({"a.jsonl", R"({"text": "a", "label": [1]})"}, "line 1: 'label' is an array",
               "`label_column`");
  expect_error({"a.txt", "é\n\xe9"}, "line 2 is not valid UTF-8", "`encoding`");
}

TEST(DataFile, ABrokenRowIsAnError) {
  expect_error({"a.csv", "label,text\n1,a\n0,b, c\n"}, "line 3: the row has 3 cells");
  expect_error({"a.csv", "text,label\na\nb,1\n"}, "line 2: the row has 1 cell");
  expect_error({"a.csv", "label,text\n1,\"a\n0,b\n"}, "line 2: a quote opens");
  expect_error({"a.csv", "label,text\n1,\"a\n0,\"b\"\n"}, "line 2: a quoted cell goes on", "on line 3");
  expect_error({"a.csv", "text\na" + std::string(20'000, ',')}, "line 2: the row has more than the limit");
  expect_error({"a.csv", "text,label\n"}, "the file has no rows");
  expect_error({"a.txt", "{\"text\": \"a\"}\n{\"text\": \"b"}, "line 2, column");
  expect_error({"a.txt", "{'text': 'a'}"}, "line 1, column 2");
  expect_error({"a.jsonl", "{\"text\": \"a\"}\n{\"body\": \"b\"}"}, "line 2: 'text' is missing");
  expect_error({"a.jsonl", R"({"text": "a", "text": "b"})"}, "line 1: a JSON object holds the same key");
  expect_error({"a.json", R"([{"text": "a"},)"}, "line 1: the JSON array");
  expect_error({"a.txt", "\xff\xfe\x61\0\x62"s}, "line 1 is not valid UTF-16");
  expect_error({"a.csv", "PK\3\4"}, "this is a zip archive or a workbook");
}

TEST(DataFile, NoOptionIsIgnored) {
  expect_error({"a.txt", "a", {.format = "xml"}}, "`format` 'xml' is unknown");
  expect_error({"a.txt", "a", {.encoding = "runes"}}, "`encoding` 'runes' is unknown");
  expect_error({"a.txt", "1 ||| a", {.text_column = "b"}}, "`text_column` and `label_column` do not apply");
  expect_error({"a.csv", "text\na", {.label_column = "y"}}, "line 1: `label_column` 'y' is not among 'text'");
  expect_rows({"a.txt", "a\0b\0"s, {.encoding = "utf-16"}}, "<ab>", "UTF-16LE");
}

TEST(DataFile, SurvivesBadFiles) {
  const Reader reader = [](const std::filesystem::path& path) { read_examples(path); };
  expect_refusal_of_stand_ins("a.csv", reader);
  expect_survival_of_corruptions("a.csv", "sep=,\nid,text,label\n1,\"a,\n\"\"é\"\"\",0\r\n2,b;c,1\n", reader);
  expect_survival_of_corruptions("a.tsv", "1\t\"a\n0\tb\"\n1\tc\n", reader);
  expect_survival_of_corruptions("a.txt", "label ||| text\n1 ||| é\n0 ||| b,c\n", reader);
  expect_survival_of_corruptions("a.txt", "\xff\xfe"s + "a\0,\0b\0\n\0c\0,\0d\0"s, reader);
  expect_survival_of_corruptions("a.json", "[{\"text\": \"a\\\"\", \"label\": 1},\n\"b\"]", reader);
}

}  // namespace
}  // namespace grille::io

#include "offered/io/key_reader.h"

#include "support/files.h"

namespace grille::io {
namespace {

using testing::fails_with;

TEST(KeyReader, KeepsTheFilesOrderAndTakesTheLastOfTwins) {
  const KeyReader root = KeyReader::parse(R"({"z": 1, "a": null, "z": 2})", "f");
  EXPECT_EQ(root.members()[0].key(), "z");
  EXPECT_EQ(root["z"].count(), 2);
  EXPECT_EQ(root["a"].count(7), 7);
  EXPECT_FALSE(root["a"].is_absent());
  EXPECT_TRUE(root["b"].is_absent());
  EXPECT_EQ(root["z"].list<int64_t>(), std::vector<int64_t>{2});
}

TEST(KeyReader, NamesThePlaceOfAFault) {
  const KeyReader root = KeyReader::parse(R"({"a": {"b c": [1, "x"], "widht": 18446744073709551615}})", "f");
  EXPECT_TRUE(
      fails_with("f: a['b c'][1] must be a number, not \"x\".", [&] { root["a"]["b c"].list<double>(); }));
  EXPECT_TRUE(fails_with("f: a.width is missing.", [&] { root["a"]["width"].count(); }));
  EXPECT_TRUE(
      fails_with("f: a.widht is not supported. Did you mean 'width'?", [&] { root["a"].allow_only(); }));
  EXPECT_TRUE(fails_with("from 1 to 1073741824", [&] { root["a"]["widht"].count(); }));
  EXPECT_TRUE(fails_with("f: b is missing.", [&] { root["b"]["a"]; }));
}

}  // namespace
}  // namespace grille::io

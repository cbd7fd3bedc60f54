#include <nlohmann/json.hpp>

#include "io/bad_files.h"
#include "offered/io/json_file.h"
#include "support/files.h"

namespace grille::io {
namespace {

using namespace grille::testing;
using namespace std::string_literals;

TEST(ReadJson, NamesThePlaceOfAFault) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& text) { return read_json(folder.write("a.json", text)); };
  EXPECT_EQ(read("\xef\xbb\xbf{\"a\": \"[\\\"\"}")["a"], "[\"");
  EXPECT_TRUE(fails_with("a.json: line 2, column 8", [&] { read("{\n  \"a\": x}"); }));
  EXPECT_TRUE(fails_with("NUL", [&] { read("{}\0{}"s); }));
  EXPECT_TRUE(fails_with("overflow", [&] { read("1e999"); }));
  EXPECT_TRUE(fails_with("web page", [&] { read("<!DOCTYPE html>"); }));
  EXPECT_TRUE(fails_with("limit of 128", [&] { read(std::string(100'000, '[')); }));
}

TEST(ReadJson, RefusesBadFiles) {
  const std::string text = R"({"a": [1, 2.5e3, null], "b": {"c": "\u00e9\""}})";
  expect_refusal_of_stand_ins("a.json", read_json);
  expect_refusal_of_truncations("a.json", text, read_json);
  expect_survival_of_corruptions("a.json", text, read_json);
}

}  // namespace
}  // namespace grille::io

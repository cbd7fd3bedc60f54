#include "grille/io/file.h"

#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "grille/io/model_files.h"
#include "grille/io/npy.h"
#include "io/bad_files.h"
#include "io/json_file.h"
#include "io/message.h"
#include "support/files.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using namespace grille::testing;
using namespace std::string_literals;

TEST(Messages, KeepAFilesBytesFromActingOnTheTerminal) {
  EXPECT_EQ(quote("é\n\x1b[0m\xff"), "'é\\n\\x1b[0m\\xff'");
  EXPECT_EQ(quote(std::string(79, 'a') + "éé"), "'" + std::string(79, 'a') + "...'");
}

TEST(ReadFile, ReadsAPipeAndStopsAtTheLimit) {
  const ScratchFolder folder;
  const fs::path pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_TRUE(fails_with("a pipe", [&] { read_npy_mask(pipe); }));
  const std::jthread writer([&] { write_file(pipe, "through"); });
  EXPECT_EQ(read_file(pipe), "through");
  EXPECT_TRUE(fails_with("limit of 1000 bytes", [] { read_file("/dev/zero", 1000); }));
}

TEST(WriteFile, KeepsLinksAndPermissionsAndLeavesNoDraft) {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old contents");
  fs::permissions(file, fs::perms::owner_all);
  fs::create_symlink("file", folder.path() / "link");
  write_file(folder.path() / "link", "new");
  EXPECT_EQ(contents_of(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(WriteFile, TakesItsTurnOnRedirectedOutput) {
  ::testing::internal::CaptureStdout();
  write_file("/dev/stdout", "first ");
  std::fputs("second", stdout);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "first second");
}

TEST(WriteFile, SaysWhyItCannot) {
  const ScratchFolder folder;
  EXPECT_TRUE(fails_with("does not exist", [&] { check_writable(folder.path() / "no/file"); }));
  EXPECT_TRUE(fails_with("is a folder", [&] { write_file(folder.path(), ""); }));
  check_writable(folder.path() / "file");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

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

TEST(ModelFiles, FindsFilesOnlyInsideTheFolder) {
  const ScratchFolder folder;
  const fs::path config = folder.write("model/config.json", "{}");
  const ModelFiles files(config.parent_path());
  EXPECT_EQ(files.require("config.json"), config);
  EXPECT_EQ(files.find("other.json"), std::nullopt);
  EXPECT_TRUE(fails_with("has no other.json", [&] { files.require("other.json"); }));
  EXPECT_TRUE(fails_with("outside", [&] { files.find("../model/config.json"); }));
  EXPECT_TRUE(fails_with("outside", [&] { files.find(config.string()); }));
  EXPECT_TRUE(fails_with("this is a file", [&] { return ModelFiles(config); }));
  EXPECT_TRUE(fails_with("no such file or folder", [&] { return ModelFiles(folder.path() / "other"); }));
}

std::string npy(const std::string& shape, const std::string& data) {
  const std::string header = "{'descr': '|b1', 'fortran_order': True, 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsOddShapesAndRefusesImpossibleOnes) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& shape, const std::string& data) {
    return read_npy_mask(folder.write("a.npy", npy(shape, data)));
  };
  EXPECT_EQ(read("(2, 3)", "\1\0\1\0\0\1"s), (BoolArray{{2, 3}, {1, 1, 0, 0, 0, 1}}));
  EXPECT_EQ(read("()", "\1"), (BoolArray{{}, {1}}));
  EXPECT_EQ(read("(0,)", ""), (BoolArray{{0}, {}}));
  EXPECT_TRUE(fails_with("truncated", [&] { read("(1000000, 1000000)", "\1"); }));
  EXPECT_TRUE(fails_with("damaged", [&] { read("(4294967296, 4294967296, 0)", ""); }));
}

TEST(Npy, RefusesBadFiles) {
  const std::string bytes = npy("(2, 2)", "\1\0\0\1"s);
  expect_refusal_of_stand_ins("a.npy", read_npy_mask);
  expect_refusal_of_truncations("a.npy", bytes, read_npy_mask);
  expect_survival_of_corruptions("a.npy", bytes, read_npy_mask);
}

}  // namespace
}  // namespace grille::io

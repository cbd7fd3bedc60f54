#include "grille/io/npy.h"

#include "io/bad_files.h"
#include "support/files.h"

namespace grille::io {
namespace {

using namespace grille::testing;
using namespace std::string_literals;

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

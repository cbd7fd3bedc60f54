#include "grille/io/file.h"

#include <sys/stat.h>

#include <thread>

#include "grille/io/npy.h"
#include "support/files.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using namespace grille::testing;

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

}  // namespace
}  // namespace grille::io

#include "io/bad_files.h"

#include <algorithm>

#include "grille/core/error.h"
#include "grille/core/random.h"
#include "support/files.h"
#include "support/mutate.h"

namespace grille::testing {
namespace {

bool is_refused(const ScratchFolder& folder, std::string_view name, std::string_view contents,
                const Reader& read) {
  // Overwriting a file makes some file systems wait for the disk.
  std::filesystem::remove(folder.path() / name);
  const std::filesystem::path path = folder.write(name, contents);
  try {
    read(path);
    return false;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    EXPECT_TRUE(message.starts_with(path.string() + ": ")) << message;
    EXPECT_TRUE(std::ranges::none_of(message, [](unsigned char c) { return c < ' '; })) << message;
    return true;
  }
}

}  // namespace

void expect_refusal_of_stand_ins(std::string_view name, const Reader& read) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / name;
  const auto expect = [&](const std::string& cause) {
    EXPECT_TRUE(fails_with(path.string() + ": " + cause, [&] { read(path); }));
  };
  std::filesystem::create_symlink("nowhere", path);
  expect("no such file");
  std::filesystem::remove(path);
  folder.write(name, "");
  expect("the file is empty");
  folder.write(name, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n");
  expect("this is a Git LFS pointer");
  std::filesystem::remove(path);
  std::filesystem::create_directory(path);
  expect("this is a folder");
}

void expect_refusal_of_truncations(std::string_view name, std::string_view contents, const Reader& read) {
  const ScratchFolder folder;
  for (size_t size = 0; size <= contents.size(); ++size) {
    EXPECT_EQ(is_refused(folder, name, contents.substr(0, size), read), size < contents.size()) << size;
  }
}

void expect_survival_of_corruptions(std::string_view name, std::string_view contents, const Reader& read,
                                    const std::function<std::string(const std::string&)>& wrap) {
  constexpr int64_t rounds = 400;
  const ScratchFolder folder;
  Random random(1);
  int64_t refusals = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    const std::string bytes = mutated(std::string(contents), random, random.between(1, 3));
    refusals += is_refused(folder, name, wrap ? wrap(bytes) : bytes, read) ? 1 : 0;
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace grille::testing

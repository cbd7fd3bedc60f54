#include "io/bad_files.h"

#include <algorithm>
#include <cstdlib>

#include "grille/core/error.h"
#include "grille/core/random.h"
#include "support/files.h"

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

void corrupt(std::string& bytes, Random& random) {
  const auto place = [&] { return random.between(0, std::ssize(bytes) - 1); };
  const int64_t at = place();
  const int64_t length = random.between(1, 8);
  switch (random.between(0, 5)) {
    case 0:
      bytes[at] ^= static_cast<char>(1 << random.between(0, 7));
      break;
    case 1:
      bytes[at] = static_cast<char>(random.bits());
      break;
    case 2:
      bytes[at] = bytes[place()];
      break;
    case 3:
      bytes.replace(at, length, length, '\xff');
      break;
    case 4:
      bytes.insert(at, bytes.substr(place(), length));
      break;
    default:
      bytes.erase(at, length);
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
  const char* asked = std::getenv("GRILLE_CORRUPTIONS");
  const int64_t rounds = asked != nullptr ? std::stoll(asked) : 400;
  const ScratchFolder folder;
  Random random(1);
  int64_t refusals = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    std::string bytes(contents);
    for (int64_t count = random.between(1, 3); count > 0 && !bytes.empty(); --count) corrupt(bytes, random);
    refusals += is_refused(folder, name, wrap ? wrap(bytes) : bytes, read) ? 1 : 0;
  }
  EXPECT_GT(refusals, 0);
}

}  // namespace grille::testing

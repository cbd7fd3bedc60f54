#include "support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "grille/core/error.h"

namespace grille::testing {

std::filesystem::path shared_path(std::string_view relative) {
  const char* folder = std::getenv("GRILLE_SHARED");
  return std::filesystem::path(folder != nullptr ? folder : GRILLE_SHARED_DEFAULT) / relative;
}

bool skipping_is_forbidden() {
  return std::getenv("GRILLE_NO_SKIP") != nullptr;
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "grille-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(std::string_view name, std::string_view contents) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

::testing::AssertionResult fails_with(std::string_view part, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "the message lacks '" << part << "': " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace grille::testing

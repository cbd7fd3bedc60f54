#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace grille::testing {

/// A path in the folder of public test data: $GRILLE_SHARED, else `shared` beside the checkout.
std::filesystem::path shared_path(std::string_view relative);

/// True when $GRILLE_NO_SKIP is set, as in CI: a missing file then fails the test.
bool skipping_is_forbidden();

#define GRILLE_NEED_FILE(path)                                                      \
  if (!std::filesystem::exists(path)) {                                             \
    ASSERT_FALSE(::grille::testing::skipping_is_forbidden()) << "needs " << (path); \
    GTEST_SKIP() << "needs " << (path);                                             \
  }

/// A fresh folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

std::string contents_of(const std::filesystem::path& path);

/// Passes when `action` throws a grille::Error whose message holds `part`.
::testing::AssertionResult fails_with(std::string_view part, const std::function<void()>& action);

}  // namespace grille::testing

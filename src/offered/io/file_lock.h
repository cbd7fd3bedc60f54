#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "offered/io/descriptor.h"

namespace grille::io {

/// An exclusive flock(2), the kind that huggingface_hub takes. The system frees it if the process dies.
class FileLock {
 public:
  /// Calls `while_waiting`, which may throw, several times a second until the lock is free.
  FileLock(const std::filesystem::path& path, const std::function<void()>& while_waiting);

  /// False on a file system that has no locks.
  bool held() const { return file_.has_value(); }

 private:
  std::optional<Descriptor> file_;
};

inline constexpr const char* folder_lock = ".lock";

/// Makes the folder and takes it for this process. `busy` is the error if another has it.
FileLock lock_folder(const std::filesystem::path& path, std::string_view busy);

}  // namespace grille::io

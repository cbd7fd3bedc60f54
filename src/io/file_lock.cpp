#include "offered/io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "offered/io/message.h"

namespace grille::io {

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& while_waiting) {
  while (true) {
    file_.emplace(path, O_RDWR | O_CREAT);
    if (flock(file_->number(), LOCK_EX | LOCK_NB) == 0) {
      // Some clients delete the file as they release it, and a lock on a deleted file keeps nobody out.
      struct stat status{};
      if (fstat(file_->number(), &status) != 0 || status.st_nlink > 0) return;
    } else if (errno != EWOULDBLOCK && errno != EINTR) {
      file_.reset();
      return;
    }
    while_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

FileLock lock_folder(const std::filesystem::path& path, std::string_view busy) {
  std::error_code error;
  create_directories(path, error);
  if (error) fail_in(path, "cannot make the folder: {}", system_cause(error.value()));
  // The ranks of a job that was just killed take a moment to go.
  return {path / folder_lock, [&, tries = 0]() mutable {
            if (++tries > 20) fail_in(path, "{}", busy);
          }};
}

}  // namespace grille::io

#include "io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <thread>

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

}  // namespace grille::io

#include "offered/io/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "offered/io/message.h"

namespace grille::io {
namespace {

struct stat status_of(int number) {
  struct stat status{};
  fstat(number, &status);
  return status;
}

}  // namespace

int standard_stream(const std::filesystem::path& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  return path == "/dev/stderr" ? STDERR_FILENO : -1;
}

int open_scratch_file() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "grille-XXXXXX";
  const int number = error ? -1 : mkostemp(name.data(), O_CLOEXEC);
  if (number < 0)
    fail("cannot make a temporary file: {}. Check TMPDIR.", system_cause(error ? error.value() : errno));
  unlink(name.c_str());
  return number;
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags, const std::filesystem::path& name)
    : path_(name.empty() ? path : name) {
  if (path_.empty()) fail("a file name is empty");
  if (path != "-" && is_directory(quiet_status(path))) fail_in(path_, "this is a folder, not a file");
  // Opened anew, a redirected stream would have a position of its own and overwrite other output.
  const int stream = path == "-" && flags == O_RDONLY ? STDIN_FILENO : standard_stream(path);
  number_ = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number_ >= 0) return;
  const std::string cause = system_cause(errno);
  fail_in(path_, "{}{}", (flags & O_ACCMODE) == O_RDONLY ? "" : "cannot write: ", cause);
}

Descriptor::~Descriptor() {
  close(number_);
}

bool Descriptor::is_regular() const {
  return S_ISREG(status_of(number_).st_mode);
}

int64_t Descriptor::size() const {
  return status_of(number_).st_size;
}

size_t Descriptor::read(std::span<char> buffer) {
  while (true) {
    const ssize_t count = ::read(number_, buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail_in(path_, "cannot read: {}", system_cause(errno));
  }
}

size_t Descriptor::read_at(int64_t offset, std::span<char> buffer) const {
  const ssize_t count = pread(number_, buffer.data(), buffer.size(), offset);
  if (count < 0) fail_in(path_, "cannot read: {}", system_cause(errno));
  return count;
}

void Descriptor::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno == EPIPE && standard_stream(path_) >= 0) return;  // its reader wants no more
    if (count < 0 && errno != EINTR) fail_in(path_, "cannot write: {}", system_cause(errno));
    if (count > 0) bytes.remove_prefix(count);
  }
}

void Descriptor::clear() {
  if (ftruncate(number_, 0) != 0) fail_in(path_, "cannot write: {}", system_cause(errno));
}

void Descriptor::flush() {
  // EINVAL comes from file systems that have nothing to wait for.
  if (fsync(number_) != 0 && errno != EINVAL) fail_in(path_, "cannot write: {}", system_cause(errno));
}

}  // namespace grille::io

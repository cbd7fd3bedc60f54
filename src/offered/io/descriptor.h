#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace grille::io {

/// The process's own descriptor that writing to "-", "/dev/stdout" or "/dev/stderr" means, else -1.
int standard_stream(const std::filesystem::path& path);

/// The number of a new file in the temporary folder, which has no name and goes when it is closed.
int open_scratch_file();

/// An open file. Every failure throws an error that names it.
class Descriptor {
 public:
  /// `flags` are those of open(2). A folder is refused. Messages use `name`, if there is one.
  Descriptor(const std::filesystem::path& path, int flags, const std::filesystem::path& name = {});
  /// Takes over one that is open.
  Descriptor(int number, std::filesystem::path name) : path_(std::move(name)), number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  const std::filesystem::path& path() const { return path_; }
  bool is_regular() const;
  int64_t size() const;

  /// Returns how many bytes came: 0 only at the end.
  size_t read(std::span<char> buffer);
  /// Likewise, and leaves the position where it is.
  size_t read_at(int64_t offset, std::span<char> buffer) const;
  void write(std::string_view bytes);
  void clear();
  /// Waits until the disk has what was written.
  void flush();

 private:
  std::filesystem::path path_;
  int number_ = -1;
};

}  // namespace grille::io

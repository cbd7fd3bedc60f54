#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "grille/core/tensor.h"

namespace grille::io {

/// A read-only mapping of a whole file. Copies share it.
class MappedFile {
 public:
  /// Refuses an empty file, a Git LFS pointer and a web page.
  explicit MappedFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::string_view bytes() const { return {static_cast<const char*>(mapping_.get()), size_}; }

  /// The tensor at `offset`: a view that keeps the mapping alive, or a copy if it is misaligned. The caller
  /// has checked that it lies inside the file.
  Tensor tensor(size_t offset, Shape shape, DType dtype) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const void> mapping_;
  size_t size_ = 0;
};

}  // namespace grille::io

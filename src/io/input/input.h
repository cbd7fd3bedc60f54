#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "offered/io/data_input.h"
#include "offered/io/descriptor.h"
#include "offered/io/python_helper.h"

struct archive;

namespace grille::io {

/// Of what is held in memory, and of a pipe.
constexpr int64_t max_data_bytes = int64_t{1} << 30;

/// The bytes of a file or a pipe, decompressed. Parquet and Arrow come as JSON Lines.
class Input {
 public:
  explicit Input(const std::filesystem::path& path);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  /// Appends to `bytes` until it has `size`. Returns false if the end comes first.
  bool fill(std::string& bytes, size_t size);

  bool is_converted() const { return converter_.has_value(); }
  /// Both count the bytes as they are stored.
  int64_t size() const { return file_->size(); }
  int64_t position() const { return position_; }

 private:
  size_t read(std::span<char> buffer);
  [[noreturn]] void refuse_damage() const;
  void check_gzip();

  std::shared_ptr<Descriptor> file_;
  int64_t position_ = 0;
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::string stored_;  // the latest of them
  std::optional<HelperProcess> converter_;
  std::unique_ptr<archive, int (*)(archive*)> decompressor_;
};

}  // namespace grille::io

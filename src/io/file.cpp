#include "grille/io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <vector>

#include "offered/io/descriptor.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

/// Devices and pipes are written in place, since a rename would put a file where they were.
bool is_stream(const fs::path& path) {
  return standard_stream(path) >= 0 || is_other(quiet_status(path));
}

/// Where a symbolic link leads, so that writing keeps the link.
fs::path destination_of(const fs::path& path) {
  std::error_code error;
  fs::path target = path;
  for (int links = 0; fs::is_symlink(target, error); ++links) {
    if (links == 40) fail_in(path, "cannot write: {}", system_cause(ELOOP));
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

std::string read_file(const fs::path& path, int64_t max_bytes) {
  Descriptor file(path, O_RDONLY);
  const auto check_size = [&](int64_t size) {
    if (size > max_bytes) fail_in(path, "the file is larger than the limit of {} bytes", max_bytes);
  };
  check_size(file.size());
  std::string contents;
  contents.reserve(file.size());
  std::vector<char> buffer(1 << 16);
  while (const size_t count = file.read(buffer)) {
    check_size(static_cast<int64_t>(contents.size() + count));
    contents.append(buffer.data(), count);
  }
  refuse_lfs_pointer(path, contents);
  return contents;
}

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

void check_writable(const fs::path& path) {
  if (path.empty()) fail("a file name is empty");
  if (standard_stream(path) >= 0) return;
  if (is_directory(quiet_status(path))) fail_in(path, "cannot write: this is a folder, not a file");
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) {
    fail_in(path, "cannot write: {}", system_cause(errno));
  }
  if (is_stream(path)) return;
  const fs::path folder = folder_of(destination_of(path));
  if (!is_directory(quiet_status(folder))) {
    fail_in(path, "cannot write: the folder {} does not exist", folder.string());
  }
  if (access(folder.c_str(), W_OK | X_OK) != 0) fail_in(path, "cannot write: {}", system_cause(errno));
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, std::span(&contents, 1));
}

void write_file(const fs::path& path, std::span<const std::string_view> pieces) {
  stream_file(path, [&](const WritePiece& write) {
    for (const std::string_view piece : pieces) write(piece);
  });
}

void stream_file(const fs::path& path, const std::function<void(const WritePiece&)>& produce) {
  check_writable(path);
  if (is_stream(path)) {
    Descriptor stream(path, O_WRONLY);
    return produce([&](std::string_view piece) { stream.write(piece); });
  }
  static std::atomic<int> serial = 0;
  const fs::path target = destination_of(path);
  const fs::path draft = folder_of(target) / fmt::format(".grille-{}-{}.tmp", getpid(), serial++);
  std::error_code error;
  try {
    Descriptor file(draft, O_WRONLY | O_CREAT | O_TRUNC, path);
    const fs::file_status old = fs::status(target, error);
    if (!error) fs::permissions(draft, old.permissions(), error);
    produce([&](std::string_view piece) { file.write(piece); });
    file.flush();
    fs::rename(draft, target, error);
    if (error) fail_in(path, "cannot write: {}", system_cause(error.value()));
  } catch (...) {
    fs::remove(draft, error);
    throw;
  }
}

void check_not_an_input(const std::filesystem::path& output, const std::filesystem::path& input) {
  const std::string name = output.filename();
  const bool is_model_file =
      name.ends_with("config.json") || name.starts_with("tokenizer.") || name.ends_with("_tokens_map.json") ||
      is_one_of(name, "added_tokens.json vocab.txt modules.json chat_template.jinja") ||
      name.find(".safetensors") != std::string::npos || name.starts_with("pytorch_model");
  std::error_code ignored;
  const bool in_folder = is_model_file && std::filesystem::is_directory(input, ignored);
  if (std::filesystem::is_regular_file(output, ignored) &&
      std::filesystem::equivalent(output, in_folder ? input / name : input, ignored)) {
    fail_in(output, "it is an input, which the output would overwrite");
  }
}

}  // namespace grille::io

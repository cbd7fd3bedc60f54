#include "grille/io/model_files.h"

#include "io/message.h"

namespace grille::io {

namespace fs = std::filesystem;

ModelFiles::ModelFiles(std::string name, Observer) : name_(std::move(name)) {
  std::error_code ignored;
  if (!fs::is_directory(name_, ignored)) fail_in(name_, "no such folder");
}

const std::string& ModelFiles::name() const {
  return name_;
}

std::optional<fs::path> ModelFiles::find(std::string_view file) const {
  fs::path path = fs::path(name_) / file;
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return std::nullopt;
  return path;
}

fs::path ModelFiles::require(std::string_view file) const {
  std::optional<fs::path> path = find(file);
  if (!path) fail_in(name_, "the model has no {}", file);
  return *std::move(path);
}

}  // namespace grille::io

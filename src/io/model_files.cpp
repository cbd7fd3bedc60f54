#include "grille/io/model_files.h"

#include <algorithm>
#include <cctype>

#include "grille/io/file.h"
#include "io/hub/repository.h"
#include "io/relative_name.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

/// "name" or "owner/name", by the hub's rules, and not ending as a model's file does.
bool is_hub_name(std::string_view name) {
  const auto is_word = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  const auto is_part = [&](std::string_view part) {
    return !part.empty() && part.size() <= 96 && is_word(part.front()) && is_word(part.back()) &&
           std::ranges::all_of(part, [&](char c) { return is_word(c) || c == '-' || c == '.'; }) &&
           part.find("--") == std::string_view::npos && part.find("..") == std::string_view::npos;
  };
  const std::vector<std::string_view> parts = split(name, '/');
  return parts.size() <= 2 && std::ranges::all_of(parts, is_part) &&
         !is_one_of(extension_of(name), ".bin .pt .pth .ckpt .safetensors .gguf .json .model");
}

std::shared_ptr<HubRepository> open_repository(const std::string& name, Observer observer) {
  const size_t at = name.find('@');
  const std::string repository = name.substr(0, at);
  if (name.find("://") != std::string::npos) fail_in(name, "give a hub name such as owner/model, not a URL");
  if (!is_hub_name(repository)) fail_in(name, "no such file or folder");
  if (at == std::string::npos && is_directory(quiet_status(fs::path(name).parent_path()))) {
    fail_in(name, "no such file or folder. For the hub's model of this name, write {}@main.", name);
  }
  std::string revision = at == std::string::npos ? "main" : name.substr(at + 1);
  if (!stays_inside(revision)) fail_in(name, "{} is not a branch, tag or commit", quote(revision));
  return std::make_shared<HubRepository>(repository, std::move(revision), hub_settings_from_environment(),
                                         std::move(observer));
}

std::string checked_name(const std::string& model, std::string_view file) {
  if (!stays_inside(file)) fail_in(model, "the file {} lies outside the model's folder", quote(file));
  return std::string(file);
}

}  // namespace

ModelFiles::ModelFiles(std::string name, Observer observer) : name_(std::move(name)) {
  if (name_.empty()) fail("the model's name is empty");
  std::error_code error;
  const fs::file_status status = fs::status(name_, error);
  if (fs::is_directory(status)) return;
  if (fs::exists(status)) fail_in(name_, "this is a file. Give the folder that holds the model's files.");
  if (status.type() != fs::file_type::not_found) fail_in(name_, "{}", system_cause(error.value()));
  if (fs::is_symlink(name_, error)) fail_in(name_, "this is a link to something that does not exist");
  repository_ = open_repository(name_, std::move(observer));
}

const std::string& ModelFiles::name() const {
  return name_;
}

std::optional<fs::path> ModelFiles::find(std::string_view file) const {
  if (repository_) return repository_->find(checked_name(name_, file));
  fs::path path = fs::path(name_) / checked_name(name_, file);
  // A broken link or an unreadable file counts as present, so that reading it reports the fault.
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return std::nullopt;
  return path;
}

fs::path ModelFiles::require(std::string_view file) const {
  if (repository_) return repository_->require(checked_name(name_, file));
  std::optional<fs::path> path = find(file);
  if (!path) {
    fail_in(name_, "the folder has no {}{}", file,
            file == "config.json" ? ". For a llama2.c checkpoint, name the file itself." : "");
  }
  return *std::move(path);
}

}  // namespace grille::io

#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "grille/core/observer.h"

namespace grille::io {

class HubRepository;

/// The files of one model: a local folder, or one commit of a hub repository, fetched as they are needed.
class ModelFiles {
 public:
  /// `name` is a folder, or a hub name such as "openai-community/gpt2", with an optional "@revision".
  /// Nothing is fetched yet. Copies share the commit, and may be used from several threads.
  explicit ModelFiles(std::string name, Observer observer = {});

  const std::string& name() const;
  /// The local path of `file`, or nothing if the model has no such file. When the hub cannot be asked,
  /// a file that the cache knows nothing about counts as missing, with a warning.
  std::optional<std::filesystem::path> find(std::string_view file) const;
  /// As `find`, but a missing file is an error.
  std::filesystem::path require(std::string_view file) const;

 private:
  std::string name_;
  std::shared_ptr<HubRepository> repository_;  // null for a folder
};

}  // namespace grille::io

#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "grille/core/message.h"

namespace grille::train {

/// A TOML file with the overrides of a command line.
// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
struct Settings {
  /// Each override is "key=value".
  Settings(const std::filesystem::path& file, std::span<const std::string> overrides);

  /// Puts `changes` over the values. Either of train.steps and train.epochs takes the other's place.
  void apply(const nlohmann::json& changes);
  /// What a message about a key starts with: the file, or the option that overrode it.
  Message origin_of(const std::string& key) const;
  /// A path is taken from `folder`; one in an override, first from the current folder.
  std::string locate(const std::string& key, const std::string& given) const;
  /// The same for data: one name for a string or a list of them. Anything else is returned as it is.
  nlohmann::json locate_data(const std::string& key, const nlohmann::json& given) const;

  std::filesystem::path path;
  std::filesystem::path folder;
  std::string text;
  nlohmann::json values = nlohmann::json::object();  // by dotted keys: {"train.steps": 50}
  std::vector<std::string> tables;                   // their dotted names, in the file's order
  std::set<std::string> overridden;
};

/// A list with its numbers and Booleans as text.
nlohmann::json with_labels_spelled(nlohmann::json labels);

}  // namespace grille::train

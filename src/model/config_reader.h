#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "grille/core/observer.h"
#include "grille/core/token.h"
#include "grille/kernels/activation.h"

namespace grille {

/// Reads a config.json and remembers which options were asked for, so that none is passed over in silence.
/// An option that is null or {} counts as absent.
class ConfigReader {
 public:
  explicit ConfigReader(const std::filesystem::path& path);

  ConfigReader(const nlohmann::json& object, std::string file);

  const std::string& file() const { return file_; }
  const nlohmann::json& whole() const { return *object_; }

  bool has(const std::string& key);
  bool is_null(const std::string& key) const;
  /// A whole number of at least `least`.
  int64_t count(const std::string& key, std::optional<int64_t> fallback = std::nullopt, int64_t least = 1);
  /// A number above 0.
  double number(const std::string& key, std::optional<double> fallback = std::nullopt);
  bool flag(const std::string& key, bool fallback);
  std::string text(const std::string& key, std::optional<std::string> fallback = std::nullopt);
  std::vector<std::string> texts(const std::string& key);
  /// The index of a string among `choices`.
  size_t choice(const std::string& key, std::initializer_list<std::string_view> choices);
  /// One number or a list of them.
  std::vector<double> numbers(const std::string& key);
  /// Those of id2label, or two as transformers names them.
  std::vector<std::string> labels();
  static std::vector<std::string> default_labels(int64_t count);
  /// One id or a list of them.
  std::vector<Token> tokens(const std::string& key);
  Activation activation(const std::string& key, const std::string& fallback);
  /// A reader of a nested object.
  ConfigReader section(const std::string& key);

  /// Declares options that have no bearing on the logits.
  void pass_over(std::initializer_list<std::string_view> keys);

  [[noreturn]] void refuse(const std::string& key, std::string_view detail = {}) const;

  /// Deals with the options that nothing asked for. Publishers add notes of their own, so those whose name
  /// suggests the architecture are refused and the others get a warning. In a section all are refused.
  void finish(const Observer& observer, bool strictly = false) const;
  void finish_strictly() const { finish({}, true); }

 private:
  const nlohmann::json* find(const std::string& key, bool required);
  [[noreturn]] void wrong_type(const std::string& key, std::string_view expected) const;

  std::string file_;
  std::string section_;  // "" or "rope_scaling."
  std::shared_ptr<const nlohmann::json> object_;
  std::set<std::string> asked_;
};

}  // namespace grille

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "grille/core/token.h"

namespace grille {

/// What PEFT's adapter_config.json says that its tensors do not. Modules have their names in the base model.
class AdapterConfig {
 public:
  /// Refuses by name what cannot be merged into the base's weights.
  explicit AdapterConfig(const std::filesystem::path& path);

  int64_t rank_of(const std::string& module) const;
  /// Of the product of its two matrices.
  float scale_of(const std::string& module) const;
  /// Whether `modules_to_save` gives the adapter its own copy of the module that holds this tensor.
  bool copies(const std::string& tensor) const;
  /// The tokens whose rows of this module the adapter replaces.
  std::vector<Token> trained_tokens(const std::string& module) const;

  std::string base;  // with its revision; empty if it names none
  bool classifies = false;
  bool has_magnitudes = false;  // DoRA

 private:
  using Matcher = std::function<bool(const std::string&)>;
  /// A value for each module: that of the first pattern to match its name, else the usual one.
  struct ByModule {
    double usual = 0;
    std::vector<std::pair<Matcher, double>> patterns;

    double operator()(const std::string& module) const;
  };

  ByModule rank_;
  ByModule alpha_;
  bool scales_by_root_ = false;  // rsLoRA
  std::vector<std::string> copied_;
  std::map<std::string, std::vector<Token>> tokens_;  // by the end of a module's name
};

}  // namespace grille

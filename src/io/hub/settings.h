#pragma once

#include <filesystem>
#include <string>

namespace grille::io {

struct HubSettings {
  std::string endpoint;  // with no slash at the end
  std::filesystem::path cache;
  std::string token;
  std::string certificates;  // a file; empty for libcurl's own choice
  bool offline = false;
  long answer_seconds = 10;  // to learn about a file
  long stall_seconds = 30;   // without a byte, in a download
};

/// Reads the variables that huggingface_hub reads.
HubSettings hub_settings_from_environment();

}  // namespace grille::io

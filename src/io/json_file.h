#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

namespace grille::io {

/// Parses a file of JSON. An error names the file and the place.
nlohmann::json read_json(const std::filesystem::path& path);

}  // namespace grille::io

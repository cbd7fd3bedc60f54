#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>

namespace grille::train {

/// One object with a dotted key for each value: {"train.steps": 50}.
nlohmann::json read_toml(const std::filesystem::path& path);

/// Splits "key=value". A value that is not TOML is a string, so that it needs no quotes.
std::pair<std::string, nlohmann::json> parse_override(const std::string& text);

}  // namespace grille::train

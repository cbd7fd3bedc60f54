#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace grille::io {

constexpr int64_t max_json_bytes = int64_t{256} << 20;

/// Parses a file of JSON. An error names the file and the place.
nlohmann::json read_json(const std::filesystem::path& path);

/// What to do when an object holds a key twice.
enum class RepeatedKeys { keep_last, refuse };

/// Parses JSON that came from `path`, where it starts on line `first_line`.
nlohmann::json parse_json(std::string_view text, const std::filesystem::path& path,
                          RepeatedKeys repeated = RepeatedKeys::keep_last, int64_t first_line = 1);

/// `row` with each key also in lower case, where it lacks that.
nlohmann::json with_lower_keys(nlohmann::json row);

/// Atomically, and indented.
void write_json(const std::filesystem::path& path, const nlohmann::json& value);

}  // namespace grille::io

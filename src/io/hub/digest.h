#pragma once

#include <filesystem>
#include <string>

namespace grille::io {

/// Whether the file has the hash `etag`: SHA-256 for a large file, Git's SHA-1 of a blob for a small one.
bool matches_etag(const std::filesystem::path& path, const std::string& etag);

}  // namespace grille::io

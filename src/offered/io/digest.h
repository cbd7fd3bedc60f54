#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "offered/io/descriptor.h"

namespace grille::io {

/// In hexadecimal.
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const Descriptor& file);

std::string to_base64(std::string_view bytes);
/// Nothing if `text` is not Base64.
std::optional<std::string> from_base64(std::string_view text);

/// Whether the file has the hash `etag`: SHA-256 for a large file, Git's SHA-1 of a blob for a small one.
bool matches_etag(const std::filesystem::path& path, const std::string& etag);

}  // namespace grille::io

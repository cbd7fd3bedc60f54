#pragma once

#include <filesystem>
#include <string_view>

namespace grille::io {

/// Throws if `contents` is the Git LFS pointer that a clone leaves in place of a large file.
void refuse_lfs_pointer(const std::filesystem::path& path, std::string_view contents);

/// Throws if `contents` is nothing, or the web page that a wrong link saves in place of a model's file.
void refuse_failed_download(const std::filesystem::path& path, std::string_view contents);

}  // namespace grille::io

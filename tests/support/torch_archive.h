#pragma once

#include <filesystem>
#include <string_view>

namespace grille::testing {

/// Writes a zip archive as torch.save does, with a pickle and the one storage "0".
void write_torch_archive(const std::filesystem::path& path, std::string_view pickle,
                         std::string_view storage);

}  // namespace grille::testing

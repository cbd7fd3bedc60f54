#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace grille::testing {

using Reader = std::function<void(const std::filesystem::path&)>;

/// Expects `read` to refuse, by name, a missing file, an empty one, a folder and a Git LFS pointer.
void expect_refusal_of_stand_ins(std::string_view name, const Reader& read);

/// Expects `read` to accept `contents` and to refuse every shorter start of them.
void expect_refusal_of_truncations(std::string_view name, std::string_view contents, const Reader& read);

/// Gives `read` seeded corruptions of `contents`, each first passed through `wrap`. It must accept each one,
/// or throw an Error of one line that names the file.
void expect_survival_of_corruptions(std::string_view name, std::string_view contents, const Reader& read,
                                    const std::function<std::string(const std::string&)>& wrap = {});

}  // namespace grille::testing

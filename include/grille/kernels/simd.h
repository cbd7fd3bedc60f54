#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace grille {

/// The instruction sets that this build has kernels for and this processor runs, best first.
std::vector<std::string> simd_targets();

/// The one in use: the best, unless `use_simd_target` chose another.
std::string simd_target();

/// Chooses one of `simd_targets()` for the whole process. No job may be running.
void use_simd_target(std::string_view name);

}  // namespace grille

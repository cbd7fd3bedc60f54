#pragma once

#include <string_view>

namespace grille {

/// The inputs of the matrix products. Sums, norms and the softmax stay wider.
enum class Precision { f32, int8 };

Precision parse_precision(std::string_view name);
/// Whether the current SIMD target has instructions for it. If not, it gives the same results, slowly.
bool has_instructions_for(Precision precision);

}  // namespace grille

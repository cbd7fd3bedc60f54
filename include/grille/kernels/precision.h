#pragma once

#include <string_view>

#include "grille/core/observer.h"

namespace grille {

/// The inputs of the matrix products. Sums, norms and the softmax stay wider.
enum class Precision { f32, int8, bf16 };

Precision parse_precision(std::string_view name);
std::string_view to_string(Precision precision);
/// Whether the current SIMD target has instructions for it. If not, it rounds in the same way, slowly.
bool has_instructions_for(Precision precision);
void warn_if_slow(Precision precision, const Observer& observer);

}  // namespace grille

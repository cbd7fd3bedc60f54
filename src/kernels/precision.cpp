#include "grille/kernels/precision.h"

#include <algorithm>
#include <array>

#include "kernels/extensions.h"
#include "offered/core/fail.h"

namespace grille {
namespace {

constexpr std::array<std::string_view, 3> precision_names = {"f32", "int8", "bf16"};

}  // namespace

Precision parse_precision(std::string_view name) {
  const auto index = std::ranges::find(precision_names, name) - precision_names.begin();
  if (index == std::ssize(precision_names))
    fail("{} must be f32, bf16 or int8, not '{}'.", option("precision"), name);
  return static_cast<Precision>(index);
}

std::string_view to_string(Precision precision) {
  return precision_names[static_cast<size_t>(precision)];
}

bool has_instructions_for(Precision precision) {
  if (precision == Precision::bf16) return kernels::extension() >= kernels::Extension::bf16;
  return precision == Precision::f32 || kernels::has_byte_products();
}

void warn_if_slow(Precision precision, const Observer& observer) {
  if (!has_instructions_for(precision))
    observer.warn(
        fmt::format("grille has no instructions for {0} on this processor, so {0} saves no time here.",
                    to_string(precision)));
}

}  // namespace grille

#include "grille/kernels/precision.h"

#include "offered/core/fail.h"
#include "offered/kernels/int8.h"

namespace grille {

Precision parse_precision(std::string_view name) {
  if (name != "f32" && name != "int8") fail("{} must be f32 or int8, not '{}'.", option("precision"), name);
  return name == "f32" ? Precision::f32 : Precision::int8;
}

bool has_instructions_for(Precision precision) {
  return precision == Precision::f32 || kernels::has_byte_products();
}

}  // namespace grille

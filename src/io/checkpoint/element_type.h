#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "grille/core/tensor.h"

namespace grille::io {

/// A type of number, and how each format spells it.
struct ElementType {
  std::string_view name;  // PyTorch's dtype
  std::string_view safetensors;
  std::string_view storage;  // PyTorch's storage class, for the types that have one
  int64_t size = 0;
  std::optional<DType> dtype;  // nothing if the engine has no such type
};

inline constexpr auto element_types = std::to_array<ElementType>({
    {"float32", "F32", "FloatStorage", 4, DType::f32},
    {"float16", "F16", "HalfStorage", 2, DType::f16},
    {"bfloat16", "BF16", "BFloat16Storage", 2, DType::bf16},
    {"float64", "F64", "DoubleStorage", 8},
    {"float8_e4m3fn", "F8_E4M3", "", 1},
    {"float8_e5m2", "F8_E5M2", "", 1},
    {"complex64", "C64", "ComplexFloatStorage", 8},
    {"complex128", "", "ComplexDoubleStorage", 16},
    {"bool", "BOOL", "BoolStorage", 1},
    {"int8", "I8", "CharStorage", 1},
    {"int16", "I16", "ShortStorage", 2},
    {"int32", "I32", "IntStorage", 4},
    {"int64", "I64", "LongStorage", 8},
    {"uint8", "U8", "ByteStorage", 1},
    {"uint16", "U16", "", 2},
    {"uint32", "U32", "", 4},
    {"uint64", "U64", "", 8},
});

/// The type whose `spelling` is `text`, or null.
inline const ElementType* find_type(std::string_view ElementType::* spelling, std::string_view text) {
  const auto* found = std::ranges::find(element_types, text, spelling);
  return text.empty() || found == element_types.end() ? nullptr : found;
}

}  // namespace grille::io

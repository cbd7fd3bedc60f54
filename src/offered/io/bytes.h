#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "grille/core/tensor.h"

namespace grille::io {

static_assert(std::endian::native == std::endian::little, "checkpoints are used as they lie in their files");

/// The number that `bytes` starts with. The caller has checked that it is all there.
template <class Number>
Number load(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

/// The size of an array, or nothing if no array could have this shape.
inline std::optional<int64_t> byte_count(const Shape& shape, int64_t element_size) {
  constexpr int64_t most = int64_t{1} << 56;
  // An extent of 0 does not excuse the others: their product is still formed as a stride.
  int64_t bytes = element_size;
  bool empty = false;
  for (const int64_t extent : shape) {
    empty = empty || extent == 0;
    if (extent < 0 || (extent > 0 && bytes > most / extent)) return std::nullopt;
    if (extent > 0) bytes *= extent;
  }
  return empty ? 0 : bytes;
}

/// The most axes that an array in a file may have.
constexpr size_t max_rank = 32;

/// Fills `to` in row-major order from an array whose `strides` count elements. The caller has checked that
/// the array lies inside its memory.
void gather(const std::byte* from, const Shape& shape, const Shape& strides, size_t element_size,
            std::span<std::byte> to);

}  // namespace grille::io

#pragma once

#include <cstdint>

#include "grille/core/random.h"

/// Dropout needs no stored mask: a pair's draw is a hash of its stream, query row and key, the same in both
/// passes and under any tiling. The kernels compute `dropout_draw` for a vector of rows at a time.
namespace grille::kernels {

constexpr uint32_t dropout_first_factor = 0x85ebca6bU;
constexpr uint32_t dropout_second_factor = 0xc2b2ae35U;

/// A draw below this is dropped.
inline uint32_t drop_threshold(double rate) {
  return static_cast<uint32_t>(rate * 0x1p32);
}

inline uint32_t dropout_row_code(uint64_t stream, int64_t row) {
  return static_cast<uint32_t>(Random(stream + 2 * row).bits());
}

inline uint32_t dropout_key_code(uint64_t stream, int64_t key) {
  return static_cast<uint32_t>(Random(stream + 2 * key + 1).bits());
}

/// MurmurHash3's finaliser, without the last shift, which moves only the low bits.
inline uint32_t dropout_draw(uint32_t row_code, uint32_t key_code) {
  uint32_t x = row_code + key_code;
  x = (x ^ (x >> 16)) * dropout_first_factor;
  return (x ^ (x >> 13)) * dropout_second_factor;
}

}  // namespace grille::kernels

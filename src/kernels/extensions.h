#pragma once

#include <cstdint>

#include "offered/kernels/bf16.h"
#include "offered/kernels/int8.h"
#include "offered/kernels/linear.h"

/// x86's instructions for products of bytes and of bf16, which Highway 1.0 does not reach.
namespace grille::kernels {

/// Each has AVX-512, and all that the one before it has.
enum class Extension { none, vnni, bf16, amx };

/// What this processor and its system allow.
Extension best_extension();
/// That of the current SIMD target.
Extension extension();

/// AMX's kernels need one on their thread. Another library may shape the tiles between two.
class TileScope {
 public:
  TileScope();
  ~TileScope();
  TileScope(const TileScope&) = delete;
  TileScope& operator=(const TileScope&) = delete;
};

/// out (+)= left right, for one row of squares and one column of them.
struct SquareProduct {
  const Pair* left = nullptr;  // each square is [32 rows, 16 pairs]
  int64_t left_step = square_pairs;
  const Pair* right = nullptr;  // [squares, 16 pairs, columns]
  int64_t squares = 0;
  Matrix out;  // at most 32 by 32. The rows up to a multiple of 16 may be written too.
  bool adds = false;
};

// Both take exactly 32 columns.
void multiply_squares_avx512(const SquareProduct& job);
void multiply_squares_amx(const SquareProduct& job);

/// An input is scale * (value - zero point).
struct InputBlock {
  uint8_t values[int8_block];
  float scale;
  uint32_t minus_zero_point;  // 16 bits with a sign, in the low half
};

/// With VNNI or AMX, to the same bits as without. `inputs` is [rows, blocks].
void int8_products_avx512(const Int8Job& job, const InputBlock* inputs, const LinearBlock& block);

}  // namespace grille::kernels

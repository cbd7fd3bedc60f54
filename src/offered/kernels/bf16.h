#pragma once

#include <cstdint>

#include "offered/core/tasks.h"
#include "offered/kernels/product.h"

namespace grille::kernels {

/// Operands are cut into squares of this side, and filled up with zeros.
constexpr int64_t square_side = 32;
constexpr int64_t square_pairs = square_side * square_side / 2;

/// Two bf16 of a square's depth: number n in the low half, and number n + 16 in the high.
using Pair = uint32_t;

/// To the nearest bf16, and ties to even.
void round_to_bf16(Matrix values);

/// Rounds a right operand into [columns / 32, depth / 32, 16 pairs, 32 columns], on the calling thread.
void pack_bf16(const Operand& right, Pair* packed);

/// Rounds a left operand, on all threads.
Tensor pack_left_bf16(const Operand& left);

/// `product` from a left operand that is packed, and outlives the tasks. With `packed_right`, the job's own
/// is not read. A row's bits depend neither on the other rows nor on the number of threads.
Tasks bf16_tasks(const ProductJob& job, const Tensor& packed_left, const Pair* packed_right);

/// `product` with both operands rounded to bf16.
void product_bf16(const ProductJob& job);

}  // namespace grille::kernels

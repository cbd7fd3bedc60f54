#pragma once

#include <cstdint>
#include <span>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "offered/core/tasks.h"

namespace grille::kernels {

/// So many inputs share a scale. Decoders have a few huge activations, which would wipe out a longer block.
constexpr int64_t int8_block = 64;
constexpr int64_t int8_strip_width = 16;

/// One block of inputs, for a strip of outputs. A weight is its output's scale times its value.
struct alignas(64) WeightBlock {
  uint32_t scale_and_sum[int8_strip_width];  // a bf16 in the high half, and the values' sum in the low
  int8_t values[int8_block / 4][int8_strip_width][4];
};

/// Writes the weights of the strip's output number `column`. They are padded to whole blocks.
void quantise_weights(std::span<const float> weights, int64_t column, WeightBlock* strip);

struct Int8Job {
  ConstMatrix in;                        // [rows, inputs]
  const WeightBlock* weights = nullptr;  // [strips, blocks]
  const float* bias = nullptr;           // padded to whole strips; may be null
  Matrix out;                            // [rows, outputs]
  bool add_to_out = false;
};

/// Rounds each block of each row to 8 bits over its own range, on all threads.
Tensor quantise_inputs(ConstMatrix in);
/// out (+)= in W^T + bias, from the quantised inputs, which must outlive the tasks. A row's bits depend
/// neither on the other rows nor on the number of threads.
Tasks linear_int8(const Int8Job& job, const Tensor& quantised);
/// Whether the current SIMD target multiplies bytes.
bool has_byte_products();

}  // namespace grille::kernels

#pragma once

#include <cstddef>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "offered/core/tasks.h"

namespace grille::kernels {

/// Outputs are padded with zero weights to a multiple of the widest register tile.
constexpr int64_t panel_width = 64;

/// Packed weights are [strips, inputs, strip width], and every SIMD target reads a width of 16, 32 or 64.
/// Memory gives f32 fastest as several streams of one cache line for each input, and 16-bit weights as one
/// stream for the current target's whole register tile.
int64_t best_strip_width(DType dtype);
constexpr int64_t f32_strip_width = 16;

struct LinearJob {
  ConstMatrix in;  // [rows, inputs]
  const std::byte* weights = nullptr;
  int64_t strip_width = 0;
  DType dtype = DType::f32;
  const float* bias = nullptr;  // padded like the weights; may be null
  Matrix out;                   // [rows, outputs]
  bool add_to_out = false;
};

/// The part of the output that one thread takes at a time.
struct LinearBlock {
  int64_t first_row = 0;
  int64_t end_row = 0;
  int64_t first_column = 0;
  int64_t end_column = 0;
};

/// out (+)= in W^T + bias in f32. A row's bits depend neither on the other rows nor on the
/// number of threads.
Tasks linear(const LinearJob& job);

}  // namespace grille::kernels

#pragma once

#include "grille/core/tensor.h"
#include "grille/core/view.h"

namespace grille::kernels {

/// A matrix, or the transpose of the one that is stored.
struct Operand {
  ConstMatrix stored;
  bool transposed = false;
  DType dtype = DType::f32;  // of what `stored` points to. Only a right operand may be narrower.

  int64_t rows() const { return transposed ? stored.columns : stored.rows; }
  int64_t columns() const { return transposed ? stored.rows : stored.columns; }
  const std::byte* bytes_at(int64_t offset) const {
    return reinterpret_cast<const std::byte*>(stored.data) + offset * (dtype == DType::f32 ? 4 : 2);
  }
  Operand flipped() const { return {stored, !transposed, dtype}; }
  Operand slice_rows(int64_t begin, int64_t count) const {
    const auto* data = reinterpret_cast<const float*>(bytes_at(transposed ? begin : begin * stored.stride));
    return {{data, transposed ? stored.rows : count, transposed ? count : stored.columns, stored.stride},
            transposed,
            dtype};
  }
  Operand slice_columns(int64_t begin, int64_t count) const {
    return flipped().slice_rows(begin, count).flipped();
  }
};

/// out = start + bias + factor * left right
struct ProductJob {
  Operand left;
  Operand right;
  Matrix out;
  ConstMatrix start;            // null for 0; it may be `out`
  const float* bias = nullptr;  // for each column; may be null
  float factor = 1;

  /// The job for some rows and columns of `out`.
  ProductJob part(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
    return {left.slice_rows(row, rows),
            right.stored.data == nullptr ? right : right.slice_columns(column, columns),
            out.slice_rows(row, rows).slice_columns(column, columns),
            start.data == nullptr ? start : start.slice_rows(row, rows).slice_columns(column, columns),
            bias == nullptr ? nullptr : bias + column,
            factor};
  }
};

/// For weights that change, so it packs as it goes. It runs on all threads, and its bits do not depend on
/// their number.
void product(const ProductJob& job);

}  // namespace grille::kernels

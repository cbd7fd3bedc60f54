#pragma once

#include "grille/core/view.h"

namespace grille::kernels {

/// A matrix, or the transpose of the one that is stored.
struct Operand {
  ConstMatrix stored;
  bool transposed = false;

  int64_t rows() const { return transposed ? stored.columns : stored.rows; }
  int64_t columns() const { return transposed ? stored.rows : stored.columns; }
  Operand flipped() const { return {stored, !transposed}; }
  Operand slice_rows(int64_t begin, int64_t count) const {
    return {transposed ? stored.slice_columns(begin, count) : stored.slice_rows(begin, count), transposed};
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
};

/// For weights that change, so it packs as it goes. It runs on all threads, and its bits do not depend on
/// their number.
void product(const ProductJob& job);

}  // namespace grille::kernels

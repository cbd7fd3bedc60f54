#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "grille/core/threads.h"
#include "grille/core/view.h"
#include "offered/core/fail.h"
#include "offered/kernels/learning.h"

namespace grille {

/// Enough rows to be worth handing to a thread. Sums over rows go block by block, so that they do not depend
/// on the threads.
inline int64_t rows_per_block(ConstMatrix x) {
  return std::max<int64_t>(1, 16384 / std::max<int64_t>(x.columns, 1));
}

/// Calls `body(first_row, rows)`.
template <class Body>
void for_row_blocks(ConstMatrix x, Body body) {
  parallel_ranges(x.rows, rows_per_block(x), [&](int64_t begin, int64_t end) { body(begin, end - begin); });
}

template <class Body>
void for_rows(ConstMatrix x, Body body) {
  for_row_blocks(x, [&](int64_t first, int64_t rows) {
    for (int64_t row = first; row < first + rows; ++row) body(row);
  });
}

template <class T>
std::span<T> row_of(MatrixOf<T> x, int64_t row) {
  return {x.row(row), static_cast<size_t>(x.columns)};
}

inline void add_rows(Matrix to, ConstMatrix from) {
  for_rows(to, [&](int64_t row) { kernels::add_scaled(row_of(to, row), from.row(row)); });
}

inline void copy_rows(Matrix to, ConstMatrix from) {
  for_rows(to, [&](int64_t row) { std::copy_n(from.row(row), to.columns, to.row(row)); });
}

/// sums += the sum of the rows.
inline void add_column_sums(ConstMatrix x, float* sums) {
  parallel_ranges(x.columns, 256, [&](int64_t begin, int64_t end) {
    for (int64_t row = 0; row < x.rows; ++row)
      kernels::add_scaled({sums + begin, sums + end}, x.row(row) + begin);
  });
}

inline void check_alike(std::string_view operation, ConstMatrix one, ConstMatrix other) {
  if (one.rows != other.rows || one.columns != other.columns) {
    fail("{}: one matrix is [{}, {}] but the other is [{}, {}].", operation, one.rows, one.columns,
         other.rows, other.columns);
  }
}

}  // namespace grille

#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace grille {

/// Rows of numbers in memory that someone else owns.
template <class T>
struct MatrixOf {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t stride = 0;  // elements from one row to the next

  T* row(int64_t index) const { return data + index * stride; }
  MatrixOf slice_rows(int64_t begin, int64_t count) const { return {row(begin), count, columns, stride}; }
  MatrixOf slice_columns(int64_t begin, int64_t count) const { return {data + begin, rows, count, stride}; }

  operator MatrixOf<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, columns, stride};
  }
};

using Matrix = MatrixOf<float>;
using ConstMatrix = MatrixOf<const float>;

/// [batch, heads, length, dim] in memory that someone else owns. Only the last axis must be contiguous.
template <class T>
struct HeadsOf {
  T* data = nullptr;
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t length = 0;
  int64_t dim = 0;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t row_stride = 0;

  /// One sequence whose rows hold the heads side by side.
  static HeadsOf side_by_side(MatrixOf<T> tokens, int64_t head_count) {
    const int64_t width = tokens.columns / head_count;
    return {tokens.data, 1, head_count, tokens.rows, width, 0, width, tokens.stride};
  }

  /// With no gaps.
  static HeadsOf packed(T* first, int64_t rows, int64_t head_count, int64_t tokens, int64_t width) {
    return {first, rows, head_count, tokens, width, head_count * tokens * width, tokens * width, width};
  }

  MatrixOf<T> head(int64_t batch_row, int64_t index) const {
    return {data + batch_row * batch_stride + index * head_stride, length, dim, row_stride};
  }

  operator HeadsOf<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, batch, heads, length, dim, batch_stride, head_stride, row_stride};
  }
};

using Heads = HeadsOf<float>;
using ConstHeads = HeadsOf<const float>;

/// Four axes with any strides, in memory that someone else owns.
template <class T>
struct StridedOf {
  T* data = nullptr;
  std::array<int64_t, 4> shape{};
  std::array<int64_t, 4> strides{};

  /// An axis of 1 repeats.
  int64_t step(int axis) const { return shape[axis] == 1 ? 0 : strides[axis]; }
};

}  // namespace grille

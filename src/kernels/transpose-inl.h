// Moves rows into SIMD lanes and back. Compiled once for each SIMD target.

#if defined(GRILLE_KERNELS_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_TRANSPOSE_INL_H
#undef GRILLE_KERNELS_TRANSPOSE_INL_H
#else
#define GRILLE_KERNELS_TRANSPOSE_INL_H
#endif

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// Block b of the result is four floats of rows[4 * b], from `column` on.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* const* rows, int64_t column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, rows[0] + column);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, rows + hn::MaxLanes(half), column),
                       load_blocks(half, rows, column));
  }
}

template <class Tag>
HWY_INLINE void store_blocks(Tag tag, hn::Vec<Tag> blocks, float* const* rows, int64_t column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(blocks, tag, rows[0] + column);
  } else {
    const hn::Half<Tag> half;
    store_blocks(half, hn::LowerHalf(half, blocks), rows, column);
    store_blocks(half, hn::UpperHalf(half, blocks), rows + hn::MaxLanes(half), column);
  }
}

template <class Tag>
HWY_INLINE auto sum_of_blocks(Tag /*tag*/, hn::Vec<Tag> blocks) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return blocks;
  } else {
    const hn::Half<Tag> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)));
  }
}

/// Transposes the 4 x 4 square that the vectors hold in each block.
HWY_INLINE void transpose_blocks(Vector (&square)[4]) {
  const Vector low_even = hn::InterleaveLower(Floats(), square[0], square[2]);
  const Vector low_odd = hn::InterleaveLower(Floats(), square[1], square[3]);
  const Vector high_even = hn::InterleaveUpper(Floats(), square[0], square[2]);
  const Vector high_odd = hn::InterleaveUpper(Floats(), square[1], square[3]);
  square[0] = hn::InterleaveLower(Floats(), low_even, low_odd);
  square[1] = hn::InterleaveUpper(Floats(), low_even, low_odd);
  square[2] = hn::InterleaveLower(Floats(), high_even, high_odd);
  square[3] = hn::InterleaveUpper(Floats(), high_even, high_odd);
}
#endif

/// out[column * stride + lane] = rows[lane][column] * factor[lane]
inline void rows_to_lanes(const float* const* rows, int64_t columns, Vector factor, float* out,
                          int64_t stride) {
  int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; column + 4 <= columns; column += 4) {
    Vector square[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) square[n] = load_blocks(Floats(), rows + n, column);
    transpose_blocks(square);
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) store(hn::Mul(square[n], factor), out + (column + n) * stride);
  }
  if (columns % 4 == 0) return;
#endif
  for (; column < columns; ++column) {
    float* at = out + column * stride;
    for (int lane = 0; lane < lanes; ++lane) at[lane] = rows[lane][column];
    store(hn::Mul(load(at), factor), at);
  }
}

/// rows[lane][column] = in[column * stride + lane] * factor[lane]
inline void lanes_to_rows(const float* in, int64_t stride, Vector factor, float* const* rows,
                          int64_t columns) {
  int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; column + 4 <= columns; column += 4) {
    Vector square[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) square[n] = hn::Mul(load(in + (column + n) * stride), factor);
    transpose_blocks(square);
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) store_blocks(Floats(), square[n], rows + n, column);
  }
#endif
  for (; column < columns; ++column) {
    float scaled[lanes];
    store(hn::Mul(load(in + column * stride), factor), scaled);
    for (int lane = 0; lane < lanes; ++lane) rows[lane][column] = scaled[lane];
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

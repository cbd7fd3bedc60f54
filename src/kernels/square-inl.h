// Squares of bf16: rounding into them, and their product. Compiled once for each SIMD target.

#if defined(GRILLE_KERNELS_SQUARE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_SQUARE_INL_H
#undef GRILLE_KERNELS_SQUARE_INL_H
#else
#define GRILLE_KERNELS_SQUARE_INL_H
#endif

#include "kernels/extensions.h"
#include "kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

constexpr int half_side = square_side / 2;

HWY_INLINE hn::Vec<Words> high_halves(hn::Vec<Words> words) {
  return hn::And(words, hn::Set(Words(), 0xffff0000));
}

/// The high half is the nearest bf16, and ties go to even. The carry of a NaN could make it a number.
HWY_INLINE hn::Vec<Words> rounded_bits(Vector x) {
  const auto bits = hn::BitCast(Words(), x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Words(), 1));
  return hn::IfThenElse(hn::RebindMask(Words(), hn::Eq(x, x)),
                        hn::Add(hn::Add(bits, hn::Set(Words(), 0x7fff)), odd), hn::Set(Words(), 0x7fc00000));
}

HWY_INLINE void store_pairs(Vector low, Vector high, Pair* to) {
  hn::StoreU(hn::Or(hn::ShiftRight<16>(rounded_bits(low)), high_halves(rounded_bits(high))), Words(), to);
}

/// Makes a right operand of rows that lie one after another. Their columns are whole vectors.
inline void pair_rows(ConstMatrix rows, Pair* to) {
  for (int64_t first = 0; first < rows.rows; first += square_side) {
    for (int64_t low = first; low < first + half_side; ++low) {
      for (int64_t column = 0; column < rows.columns; column += lanes, to += lanes)
        store_pairs(low < rows.rows ? load(rows.row(low) + column) : zero(),
                    low + half_side < rows.rows ? load(rows.row(low + half_side) + column) : zero(), to);
    }
  }
}

/// 32 by 32 floats on their way into an operand.
class Square {
 public:
  /// Of the first rows and columns of a matrix, whose rows `row_of` gives. What that lacks is zero.
  template <class RowOf>
  HWY_INLINE Square(int64_t rows, int64_t columns, RowOf row_of) {
    alignas(64) static constexpr float zeros[square_side] = {};
    for (int64_t row = 0; row < square_side; ++row) {
      rows_[row] = row < rows ? row_of(row) : zeros;
      if (row >= rows || columns >= square_side) continue;
      std::fill(std::copy_n(rows_[row], columns, filled_[row]), filled_[row] + square_side, 0.0F);
      rows_[row] = filled_[row];
    }
  }

  /// At most once.
  void transpose() {
    for (int first = 0; first < square_side; first += lanes)
      rows_to_lanes(&rows_[first], square_side, splat(1), &transposed_[0][first], square_side);
    for (int row = 0; row < square_side; ++row) rows_[row] = transposed_[row];
  }

  /// With the depth along its rows.
  void write_left(Pair* to, int64_t rows = square_side) const {
    for (int row = 0; row < rows; ++row) {
      for (int at = 0; at < half_side; at += lanes, to += lanes)
        store_pairs(load(rows_[row] + at), load(rows_[row] + half_side + at), to);
    }
  }

  /// With the depth down its columns.
  void write_right(Pair* to) const {
    for (int row = 0; row < half_side; ++row) {
      for (int at = 0; at < square_side; at += lanes, to += lanes)
        store_pairs(load(rows_[row] + at), load(rows_[row + half_side] + at), to);
    }
  }

 private:
  const float* rows_[square_side];
  alignas(64) float filled_[square_side][square_side];
  alignas(64) float transposed_[square_side][square_side];
};

/// Four rows by two vectors of the product, in f32's instructions.
inline HWY_NOINLINE void multiply_widened(const SquareProduct& job, int64_t first_row, int64_t column) {
  Vector sums[8];
#pragma GCC unroll 8
  for (int at = 0; at < 8; ++at)
    sums[at] = job.adds ? load(job.out.row(first_row + at / 2) + column + at % 2 * lanes) : zero();
  const Pair* right = job.right + column;
  for (int64_t square = 0; square < job.squares; ++square) {
    const Pair* left = job.left + square * job.left_step + first_row * half_side;
    for (int pair = 0; pair < half_side; ++pair, right += job.out.columns) {
      __builtin_prefetch(right + 2 * square_pairs, 0, 2);
#pragma GCC unroll 8
      for (int at = 0; at < 8; ++at) {
        const auto one = hn::Set(Words(), left[at / 2 * half_side + pair]);
        const auto other = hn::LoadU(Words(), right + at % 2 * lanes);
        sums[at] = hn::MulAdd(hn::BitCast(Floats(), high_halves(one)),
                              hn::BitCast(Floats(), high_halves(other)), sums[at]);
        sums[at] = hn::MulAdd(hn::BitCast(Floats(), hn::ShiftLeft<16>(one)),
                              hn::BitCast(Floats(), hn::ShiftLeft<16>(other)), sums[at]);
      }
    }
  }
#pragma GCC unroll 8
  for (int at = 0; at < 8; ++at) store(sums[at], job.out.row(first_row + at / 2) + column + at % 2 * lanes);
}

/// The columns are a multiple of two vectors. It needs a `TileScope`.
inline void multiply_squares(const SquareProduct& job) {
  if constexpr (has_extensions) {
    if (extension() == Extension::amx) return multiply_squares_amx(job);
    if (extension() == Extension::bf16) return multiply_squares_avx512(job);
  }
  for (int64_t row = 0; row < job.out.rows; row += 4) {
    for (int64_t column = 0; column < job.out.columns; column += 2 * lanes)
      multiply_widened(job, row, column);
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

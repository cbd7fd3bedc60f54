// Attention's products in bf16. Compiled once for each SIMD target.
//
// Keys and values are rounded into squares beforehand, in the order of their slots. A chunk is then a run of
// whole squares. As in f32, the queries are the columns of every buffer.

#if defined(GRILLE_KERNELS_PAIRED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_PAIRED_INL_H
#undef GRILLE_KERNELS_PAIRED_INL_H
#else
#define GRILLE_KERNELS_PAIRED_INL_H
#endif

#include "kernels/square-inl.h"
#include "kernels/stripe-inl.h"
#include "offered/core/numbers.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

static_assert(chunk_keys % square_side == 0);
constexpr int paired_width = 2 * lanes;

/// Rounds `count` rows of K or V, which `row_of` gives, into [count / 32, dim / 32] left squares. A product
/// with them sums over the dim, or if they are transposed over the keys.
template <class RowOf>
void pair_keys(int64_t count, int64_t dim, RowOf row_of, bool transposed, Pair* to) {
  for (int64_t first = 0; first < count; first += square_side) {
    for (int64_t column = 0; column < dim; column += square_side, to += square_pairs) {
      Square square(count - first, dim - column, [&](int64_t row) { return row_of(first + row) + column; });
      if (transposed) square.transpose();
      square.write_left(to);
    }
  }
}

/// What `pair_keys` wrote, from the slot `origin` on.
struct PairedKeys {
  const Pair* squares;
  int64_t dim;
  int32_t origin = 0;

  int64_t across() const { return divide_up(dim, square_side); }
  const Pair* at(int32_t slot) const {
    return squares + (slot - origin) / square_side * across() * square_pairs;
  }
};

/// out[key] = factor * keys[key] . paired
inline void dot_paired(const Chunk& chunk, const PairedKeys& keys, const Pair* paired, float factor,
                       float* out) {
  for (int first = 0; first < chunk.count; first += square_side)
    multiply_squares({.left = keys.at(chunk.slots[first]),
                      .right = paired,
                      .squares = keys.across(),
                      .out = {out + first * paired_width, std::min<int64_t>(square_side, chunk.count - first),
                              paired_width, paired_width}});
  for (int at = 0; factor != 1 && at < chunk.count * paired_width; at += lanes)
    store(hn::Mul(load(out + at), splat(factor)), out + at);
}

/// out[d] += the sum over keys of values[key][d] * weights[key]. The values are transposed.
inline void mix_paired(const Chunk& chunk, const PairedKeys& values, const float* weights, float* out) {
  alignas(64) Pair paired[chunk_keys / 2 * paired_width];
  pair_rows({weights, chunk.count, paired_width, paired_width}, paired);
  for (int64_t d = 0; d < values.dim; d += square_side)
    multiply_squares(
        {.left = values.at(chunk.slots[0]) + d / square_side * square_pairs,
         .left_step = values.across() * square_pairs,
         .right = paired,
         .squares = divide_up(chunk.count, square_side),
         .out = {out + d * paired_width, std::min(square_side, values.dim - d), paired_width, paired_width},
         .adds = true});
}

/// Rounds a stripe's rows into a right square for each 32 columns.
inline void pair_queries(ConstMatrix rows, Pair* to) {
  for (int64_t column = 0; column < rows.columns; column += square_side, to += square_pairs)
    Square(rows.rows, rows.columns - column, [&](int64_t row) {
      return rows.row(row) + column;
    }).write_right(to);
}

/// out[key] += the sum over queries of pairs[key, query] * rows[query]. `out` is padded to whole squares.
inline void accumulate_paired(const float* pairs, const Pair* rows, Matrix out) {
  alignas(64) Pair left[square_pairs];
  for (int64_t first = 0; first < out.rows; first += square_side) {
    const int64_t count = std::min(square_side, out.rows - first);
    Square(count, paired_width, [&](int64_t key) {
      return pairs + (first + key) * paired_width;
    }).write_left(left);
    for (int64_t d = 0; d < out.columns; d += square_side)
      multiply_squares({.left = left,
                        .right = rows + d / square_side * square_pairs,
                        .squares = 1,
                        .out = {out.row(first) + d, count, square_side, out.stride},
                        .adds = true});
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#include "offered/kernels/linear.h"

#include <algorithm>

#include "grille/core/threads.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linear.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

// A block of the input (192 rows: 384 KB) and of the weights (128 KB at most) stay in L2.
constexpr int64_t block_inputs = 512;
// Sums restart after this many inputs. Real models have a few huge activations, and every term that is added
// after one of those is rounded at its scale.
constexpr int64_t run_inputs = 64;

struct Place {
  int64_t row;
  int64_t column;
  int64_t first_input;
};

template <class Weight>
HWY_INLINE Vector load_weights(const Weight* from) {
  if constexpr (std::is_same_v<Weight, float>) {
    return load(from);
  } else {
    return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Weight, Floats>(), from));
  }
}

void add_tile(const LinearJob& job, Place place, ConstMatrix tile) {
  const bool first = place.first_input == 0;
  const int64_t columns = std::min(tile.columns, job.out.columns - place.column);
  for (int64_t row = 0; row < tile.rows; ++row) {
    float* out = job.out.row(place.row + row) + place.column;
    for (int64_t column = 0; column < columns; column += lanes) {
      Vector sum = load(tile.row(row) + column);
      if (first && job.bias != nullptr) sum = hn::Add(sum, load(job.bias + place.column + column));
      if (!first || job.add_to_out) sum = hn::Add(sum, load_first(out + column, columns - column));
      store_first(sum, out + column, columns - column);
    }
  }
}

template <class Weight, int rows>
HWY_NOINLINE void multiply_tile(const LinearJob& job, Place place) {
  const int64_t inputs = std::min(block_inputs, job.in.columns - place.first_input);
  const int64_t strip_width = job.strip_width;
  const Weight* weights[tile_vectors];
  const float* in[rows];
#pragma GCC unroll 4
  for (int n = 0; n < tile_vectors; ++n) {
    const int64_t column = place.column + n * lanes;
    weights[n] = reinterpret_cast<const Weight*>(job.weights) +
                 (column / strip_width * job.in.columns + place.first_input) * strip_width +
                 column % strip_width;
  }
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) in[row] = job.in.row(place.row + row) + place.first_input;

  HWY_ALIGN float tile[rows][tile_columns];
  for (int64_t first = 0; first < inputs; first += run_inputs) {
    Vector sums[rows][tile_vectors];
#pragma GCC unroll 24
    for (int at = 0; at < rows * tile_vectors; ++at) sums[at / tile_vectors][at % tile_vectors] = zero();
    for (int64_t input = first; input < std::min(inputs, first + run_inputs); ++input) {
      Vector weight[tile_vectors];
#pragma GCC unroll 4
      for (int n = 0; n < tile_vectors; ++n) weight[n] = load_weights(weights[n] + input * strip_width);
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        const Vector factor = splat(in[row][input]);
#pragma GCC unroll 4
        for (int n = 0; n < tile_vectors; ++n) sums[row][n] = hn::MulAdd(factor, weight[n], sums[row][n]);
      }
    }
#pragma GCC unroll 24
    for (int at = 0; at < rows * tile_vectors; ++at) {
      const Vector sum = sums[at / tile_vectors][at % tile_vectors];
      float* total = &tile[at / tile_vectors][at % tile_vectors * lanes];
      store(first == 0 ? sum : hn::Add(sum, load(total)), total);
    }
  }
  add_tile(job, place, {&tile[0][0], rows, tile_columns, tile_columns});
}

template <class Weight>
void multiply_block(const LinearJob& job, const LinearBlock& block) {
  using Multiply = void (*)(const LinearJob&, Place);
  static constexpr Multiply by_rows[tile_rows] = {multiply_tile<Weight, 1>, multiply_tile<Weight, 2>,
                                                  multiply_tile<Weight, 3>, multiply_tile<Weight, 4>,
                                                  multiply_tile<Weight, 5>, multiply_tile<Weight, 6>};
  const int64_t rows = block.end_row - block.first_row;
  if (rows <= tile_rows) {  // each weight is read once, so they go in the order of memory
    for (int64_t column = block.first_column; column < block.end_column; column += tile_columns) {
      for (int64_t input = 0; input < job.in.columns; input += block_inputs)
        by_rows[rows - 1](job, {block.first_row, column, input});
    }
    return;
  }
  for (int64_t input = 0; input < job.in.columns; input += block_inputs) {
    for (int64_t column = block.first_column; column < block.end_column; column += tile_columns) {
      for (int64_t row = block.first_row; row < block.end_row; row += tile_rows) {
        by_rows[std::min<int64_t>(tile_rows, block.end_row - row) - 1](job, {row, column, input});
      }
    }
  }
}

}  // namespace

int64_t linear_strip_width() {
  return std::clamp<int64_t>(tile_columns, 16, panel_width);
}

void linear_block(const LinearJob& job, const LinearBlock& block) {
  if (job.dtype == DType::f32) return multiply_block<float>(job, block);
  if (job.dtype == DType::f16) return multiply_block<hwy::float16_t>(job, block);
  multiply_block<hwy::bfloat16_t>(job, block);
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(linear_block);
HWY_EXPORT(linear_strip_width);

int64_t best_strip_width(DType dtype) {
  return dtype == DType::f32 ? 16 : HWY_DYNAMIC_DISPATCH(linear_strip_width)();
}

void linear(const LinearJob& job) {
  const int64_t rows = job.out.rows;
  if (rows == 0) return;
  const int64_t block_rows = divide_up(divide_up(rows, divide_up(rows, 192)), 6) * 6;
  const int64_t row_blocks = divide_up(rows, block_rows);
  // A few rows wait on memory, which is fastest in long streams. Other blocks are as wide as leaves each
  // thread enough of them to even out, and no wider than keeps the outputs in L2.
  const int64_t panels = divide_up(job.out.columns, panel_width);
  const int64_t block_panels = rows <= 6
                                   ? std::min<int64_t>(divide_up(panels, thread_count()), 32)
                                   : std::clamp<int64_t>(panels * row_blocks / (12 * thread_count()), 1, 4);
  const int64_t block_columns = block_panels * panel_width;
  const int64_t column_blocks = divide_up(job.out.columns, block_columns);
  parallel_for(row_blocks * column_blocks, [&](int64_t index) {
    const int64_t row = index / column_blocks * block_rows;
    const int64_t column = index % column_blocks * block_columns;
    HWY_DYNAMIC_DISPATCH(linear_block)
    (job, {row, std::min(rows, row + block_rows), column, std::min(job.out.columns, column + block_columns)});
  });
}

}  // namespace grille::kernels
#endif

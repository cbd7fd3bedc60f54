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

template <class Weight>
HWY_INLINE Vector load_weights(const Weight* from) {
  if constexpr (std::is_same_v<Weight, float>) {
    return load(from);
  } else {
    return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Weight, Floats>(), from));
  }
}

/// The weights of a register tile's columns, for one block of the inputs.
template <class Weight>
class Panel {
 public:
  Panel(const LinearJob& job, int64_t column, int64_t first_input)
      : job_(job),
        column_(column),
        first_input_(first_input),
        inputs_(std::min(block_inputs, job.in.columns - first_input)) {
    for (int n = 0; n < tile_vectors; ++n) {
      const int64_t own = column + n * lanes;
      const int64_t in_strip = own & (job.strip_width - 1);
      weights_[n] = reinterpret_cast<const Weight*>(job.weights) + (own - in_strip) * job.in.columns +
                    first_input * job.strip_width + in_strip;
    }
  }

  void multiply(int64_t first_row, int64_t end_row) const {
    using Multiply = void (Panel::*)(int64_t) const;
    static constexpr Multiply by_rows[tile_rows] = {&Panel::tile<1>, &Panel::tile<2>, &Panel::tile<3>,
                                                    &Panel::tile<4>, &Panel::tile<5>, &Panel::tile<6>};
    for (int64_t row = first_row; row < end_row;) {
      // A tile of under four rows cannot hide the latency of its sums, so 7 go as 4 + 3, and 8 as 4 + 4.
      const int64_t left = end_row - row;
      const int64_t rows = left > 9 ? tile_rows : left > tile_rows ? (left + 1) / 2 : left;
      (this->*by_rows[rows - 1])(row);
      row += rows;
    }
  }

 private:
  template <int rows>
  HWY_NOINLINE void tile(int64_t first_row) const {
    const int64_t strip_width = std::is_same_v<Weight, float> ? f32_strip_width : job_.strip_width;
    const float* in[rows];
    float* out[rows];
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      in[row] = job_.in.row(first_row + row) + first_input_;
      out[row] = job_.out.row(first_row + row) + column_;
      for (int column = 0; column < tile_columns; column += 16) __builtin_prefetch(out[row] + column, 1);
    }
    // The next panel comes from memory meanwhile: each tile asks for half of a strip.
    const int64_t half = first_row / 4 % (2 * tile_vectors);
    const Weight* ahead =
        weights_[half / 2] + tile_columns * job_.in.columns + half % 2 * inputs_ * strip_width / 2;
    HWY_ALIGN float totals[rows][tile_columns];
    for (int64_t first = 0; first == 0 || first < inputs_; first += run_inputs) {
      Vector sums[rows][tile_vectors];
#pragma GCC unroll 24
      for (int at = 0; at < rows * tile_vectors; ++at) sums[at / tile_vectors][at % tile_vectors] = zero();
      const int64_t end = std::min(inputs_, first + run_inputs);
      for (int64_t input = first; input < end; ++input) {
        Vector weight[tile_vectors];
        if constexpr (rows >= 4) __builtin_prefetch(ahead + input * (strip_width / 2), 0, 2);
#pragma GCC unroll 4
        for (int n = 0; n < tile_vectors; ++n) weight[n] = load_weights(weights_[n] + input * strip_width);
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
        float* total = &totals[at / tile_vectors][at % tile_vectors * lanes];
        store(first == 0 ? sum : hn::Add(sum, load(total)), total);
      }
    }
    const float* bias = first_input_ == 0 ? job_.bias : nullptr;
    const bool adds = first_input_ > 0 || job_.add_to_out;
    const auto finish = [&](int row, int64_t column, int64_t count) HWY_ATTR {
      Vector sum = load(&totals[row][column]);
      if (bias != nullptr) sum = hn::Add(sum, load(bias + column_ + column));
      if (adds) sum = hn::Add(sum, load_first(out[row] + column, count));
      store_first(sum, out[row] + column, count);
    };
    if (const int64_t columns = job_.out.columns - column_; columns < tile_columns) {
      for (int row = 0; row < rows; ++row) {
        for (int64_t column = 0; column < columns; column += lanes) finish(row, column, columns - column);
      }
      return;
    }
#pragma GCC unroll 24
    for (int at = 0; at < rows * tile_vectors; ++at)
      finish(at / tile_vectors, at % tile_vectors * lanes, lanes);
  }

  const LinearJob& job_;
  int64_t column_;
  int64_t first_input_;
  int64_t inputs_;
  const Weight* weights_[tile_vectors];
};

template <class Weight>
void multiply_block(const LinearJob& job, const LinearBlock& block) {
  const auto multiply = [&](int64_t column, int64_t input) {
    Panel<Weight>(job, column, input).multiply(block.first_row, block.end_row);
  };
  if (block.end_row - block.first_row <=
      tile_rows) {  // each weight is read once, so they go in the order of memory
    for (int64_t column = block.first_column; column < block.end_column; column += tile_columns) {
      for (int64_t input = 0; input < job.in.columns; input += block_inputs) multiply(column, input);
    }
    return;
  }
  for (int64_t input = 0; input < job.in.columns; input += block_inputs) {
    for (int64_t column = block.first_column; column < block.end_column; column += tile_columns)
      multiply(column, input);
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
  return dtype == DType::f32 ? f32_strip_width : HWY_DYNAMIC_DISPATCH(linear_strip_width)();
}

Tasks linear(const LinearJob& job) {
  const int64_t rows = job.out.rows;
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
  return {row_blocks * column_blocks, [=](int64_t index) {
            const int64_t row = index / column_blocks * block_rows;
            const int64_t column = index % column_blocks * block_columns;
            HWY_DYNAMIC_DISPATCH(linear_block)
            (job, {row, std::min(rows, row + block_rows), column,
                   std::min(job.out.columns, column + block_columns)});
          }};
}

}  // namespace grille::kernels
#endif

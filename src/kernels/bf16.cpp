#include "offered/kernels/bf16.h"

#include <algorithm>

#include "grille/core/tensor.h"
#include "grille/core/threads.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/bf16.cpp"
#include <hwy/foreach_target.h>

#include "kernels/square-inl.h"

#ifndef GRILLE_BF16_SIZES
#define GRILLE_BF16_SIZES
namespace grille::kernels {

// A row of so many squares (32 KB) stays in L1, while a task's block of the right operand (256 KB) passes by
// from L2.
constexpr int64_t run_squares = 16;
constexpr int64_t most_panels = 8;

}  // namespace grille::kernels
#endif

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

void round_rows(Matrix values) {
  for (int64_t row = 0; row < values.rows; ++row) {
    for (int64_t column = 0; column < values.columns; column += lanes) {
      float* at = values.row(row) + column;
      const int64_t rest = values.columns - column;
      store_first(hn::BitCast(Floats(), high_halves(rounded_bits(load_first(at, rest)))), at, rest);
    }
  }
}

/// Into [rows / 32, depth / 32] squares. A right operand comes flipped, so its columns are the rows here.
void pack_squares(const Operand& operand, bool is_left, Pair* packed) {
  const ConstMatrix stored = operand.stored;
  const int64_t squares = divide_up(operand.columns(), square_side);
  alignas(64) float widened[square_side][square_side];
  for (int64_t row = 0; row < stored.rows; row += square_side) {
    for (int64_t column = 0; column < stored.columns; column += square_side) {
      const int64_t columns = std::min(square_side, stored.columns - column);
      Square square(stored.rows - row, columns, [&](int64_t own) -> const float* {
        const std::byte* from = operand.bytes_at((row + own) * stored.stride + column);
        __builtin_prefetch(from + 256);
        __builtin_prefetch(from + 320);
        if (operand.dtype == DType::f32) return reinterpret_cast<const float*>(from);
        widen(operand.dtype, from, std::span(widened[own]).first(columns));
        return widened[own];
      });
      if (operand.transposed == is_left) square.transpose();
      const int64_t outer = operand.transposed ? column : row;
      const int64_t depth = operand.transposed ? row : column;
      Pair* to = packed + (outer / square_side * squares + depth / square_side) * square_pairs;
      if (is_left)
        square.write_left(to, std::min(square_side, round_up(operand.rows() - outer, half_side)));
      else
        square.write_right(to);
    }
  }
}

/// The job is at most `most_panels` squares wide. `right` is null unless it is packed already.
void bf16_block(const ProductJob& job, const Pair* left, const Pair* right) {
  thread_local Tensor scratch = Tensor::empty({most_panels * run_squares * square_pairs});
  auto* own_right = reinterpret_cast<Pair*>(scratch.bytes().data());
  const TileScope tiles;
  const int64_t depth = job.left.columns();
  const int64_t squares = divide_up(depth, square_side);
  alignas(64) float sums[square_side * square_side];
  for (int64_t first = 0; first < squares; first += run_squares) {
    const int64_t count = std::min(run_squares, squares - first);
    if (const int64_t done = first * square_side; right == nullptr)
      pack_squares(job.right.slice_rows(done, std::min(count * square_side, depth - done)).flipped(), false,
                   own_right);
    const ConstMatrix start = first > 0 ? job.out : job.start;
    const float* bias = first > 0 ? nullptr : job.bias;
    for (int64_t row = 0; row < job.out.rows; row += square_side) {
      const int64_t rows = std::min(square_side, job.out.rows - row);
      for (int64_t column = 0; column < job.out.columns; column += square_side) {
        const int64_t panel = column / square_side;
        multiply_squares({.left = left + (row / square_side * squares + first) * square_pairs,
                          .right = right == nullptr ? own_right + panel * count * square_pairs
                                                    : right + (panel * squares + first) * square_pairs,
                          .squares = count,
                          .out = {sums, rows, square_side, square_side}});
        const int64_t end = std::min(job.out.columns, column + square_side);
        for (int64_t own = 0; own < rows; ++own) {
          for (int64_t at = column; at < end; at += lanes) {
            Vector sum = hn::Mul(load(&sums[own * square_side + at - column]), splat(job.factor));
            if (bias != nullptr) sum = hn::Add(sum, load_first(bias + at, end - at));
            if (start.data != nullptr) sum = hn::Add(sum, load_first(start.row(row + own) + at, end - at));
            store_first(sum, job.out.row(row + own) + at, end - at);
          }
        }
      }
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(round_rows);
HWY_EXPORT(pack_squares);
HWY_EXPORT(bf16_block);

void round_to_bf16(Matrix values) {
  HWY_DYNAMIC_DISPATCH(round_rows)(values);
}

void pack_bf16(const Operand& right, Pair* packed) {
  HWY_DYNAMIC_DISPATCH(pack_squares)(right.flipped(), false, packed);
}

Tensor pack_left_bf16(const Operand& left) {
  const int64_t line_pairs = divide_up(left.columns(), square_side) * square_pairs;
  Tensor memory = Tensor::empty({divide_up(left.rows(), square_side), line_pairs});
  auto* packed = reinterpret_cast<Pair*>(memory.bytes().data());
  parallel_ranges(left.rows(), (left.transposed ? 4 : 1) * square_side, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(pack_squares)(left.slice_rows(begin, end - begin), true,
                                       packed + begin / square_side * line_pairs);
  });
  return memory;
}

Tasks bf16_tasks(const ProductJob& job, const Tensor& packed_left, const Pair* packed_right) {
  const int64_t slabs = packed_left.extent(0);
  const int64_t line_pairs = packed_left.extent(1);
  const int64_t panels = divide_up(job.out.columns, square_side);
  if (slabs == 0 || panels == 0) return {};
  const auto* left = reinterpret_cast<const Pair*>(packed_left.bytes().data());
  // A task may have to pack its columns, so tasks get narrower before they get shorter.
  const int64_t wanted = int64_t{slabs == 1 ? 1 : 4} * thread_count();
  int64_t down = divide_up(slabs, 32);
  const int64_t across = std::clamp(divide_up(wanted, down), divide_up(panels, most_panels), panels);
  down = std::clamp(divide_up(wanted, across), down, slabs);
  return {down * across, [=](int64_t task) {
            const int64_t slab = task / across * slabs / down;
            const int64_t row = slab * square_side;
            const int64_t height =
                std::min(job.out.rows, (task / across + 1) * slabs / down * square_side) - row;
            const int64_t panel = task % across * panels / across;
            const int64_t column = panel * square_side;
            const int64_t width =
                std::min(job.out.columns, (task % across + 1) * panels / across * square_side) - column;
            HWY_DYNAMIC_DISPATCH(bf16_block)
            (job.part(row, height, column, width), left + slab * line_pairs,
             packed_right == nullptr ? nullptr : packed_right + panel * line_pairs);
          }};
}

void product_bf16(const ProductJob& job) {
  const Tensor left = pack_left_bf16(job.left);
  const Tasks tasks = bf16_tasks(job, left, nullptr);
  parallel_for(tasks.count, tasks.body);
}

}  // namespace grille::kernels
#endif

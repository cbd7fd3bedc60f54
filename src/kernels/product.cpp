#include "offered/kernels/product.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "grille/core/tensor.h"
#include "grille/core/threads.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

// A packed block of the right operand, 256 KB, stays in L2 while all of a task's rows pass over it. Each
// block of the depth is a pass over the output, which a small register tile feels more.
constexpr int64_t block_depth = tile_columns == 64 ? 256 : 512;
constexpr int64_t block_width = 65536 / block_depth;
constexpr int64_t block_floats = 65536 + 4096;      // some slack lets a depth just over 128 be 512 wide
constexpr int64_t packed_stride = block_depth + 8;  // rows a power of two apart would share sets of the cache
// A transposed left operand is packed this many rows at a time: whole tiles, and whole cache lines.
constexpr int64_t slab_rows = 48 * 512 / block_depth;

int64_t depth_of_blocks(const ProductJob& job) {
  return divide_up(job.left.columns(), divide_up(job.left.columns(), block_depth));
}

/// One register tile: out = start + bias + factor * left right.
struct Tile {
  const float* left = nullptr;
  int64_t row_step = 0;
  int64_t depth_step = 0;
  // Each step of depth fetches one cache line that will be needed later.
  const float* ahead = nullptr;
  int64_t ahead_step = 0;
  const float* right = nullptr;  // [depth, tile_columns]
  int64_t depth = 0;
  Matrix out;
  ConstMatrix start;
  const float* bias = nullptr;
  float factor = 1;
};

template <int vectors>
HWY_NOINLINE void multiply(const Tile& tile) {
  const float* left[tile_rows];
  Vector sums[tile_rows][vectors];
#pragma GCC unroll 6
  for (int row = 0; row < tile_rows; ++row) {
    const int64_t own = std::min<int64_t>(row, tile.out.rows - 1);
    left[row] = tile.left + own * tile.row_step;
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n) {
      sums[row][n] = zero();
      __builtin_prefetch(tile.out.row(own) + n * lanes, 1);
      if (tile.start.data != nullptr) __builtin_prefetch(tile.start.row(own) + n * lanes);
    }
  }
  const float* right = tile.right;
  const float* ahead = tile.ahead;
  const int64_t step = tile.depth_step;
  const int64_t ahead_step = tile.ahead_step;
  for (int64_t at = 0, end = tile.depth * step; at < end;
       at += step, right += tile_columns, ahead += ahead_step) {
    Vector weight[vectors];
    __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 4
    for (int n = 0; n < vectors; ++n) weight[n] = load(right + n * lanes);
#pragma GCC unroll 6
    for (int row = 0; row < tile_rows; ++row) {
      const Vector factor = splat(left[row][at]);
#pragma GCC unroll 4
      for (int n = 0; n < vectors; ++n) sums[row][n] = hn::MulAdd(factor, weight[n], sums[row][n]);
    }
  }
  if (tile.out.rows == tile_rows && tile.out.columns == vectors * lanes) {
    const Matrix out = tile.out;
    const ConstMatrix start = tile.start;
    const float* bias = tile.bias;
    const Vector factor = splat(tile.factor);
#pragma GCC unroll 24
    for (int at = 0; at < tile_rows * vectors; ++at) {
      const int64_t column = at % vectors * lanes;
      Vector sum = hn::Mul(sums[at / vectors][at % vectors], factor);
      if (bias != nullptr) sum = hn::Add(sum, load(bias + column));
      if (start.data != nullptr) sum = hn::Add(sum, load(start.row(at / vectors) + column));
      store(sum, out.row(at / vectors) + column);
    }
    return;
  }
  HWY_ALIGN float totals[tile_rows][vectors * lanes];
#pragma GCC unroll 24
  for (int at = 0; at < tile_rows * vectors; ++at)
    store(hn::Mul(sums[at / vectors][at % vectors], splat(tile.factor)),
          &totals[at / vectors][at % vectors * lanes]);
  for (int64_t row = 0; row < tile.out.rows; ++row) {
    for (int64_t column = 0; column < tile.out.columns; column += lanes) {
      const int64_t rest = tile.out.columns - column;
      Vector sum = load(&totals[row][column]);
      if (tile.bias != nullptr) sum = hn::Add(sum, load_first(tile.bias + column, rest));
      if (tile.start.data != nullptr) sum = hn::Add(sum, load_first(tile.start.row(row) + column, rest));
      store_first(sum, tile.out.row(row) + column, rest);
    }
  }
}

/// One block of 16-bit weights as f32, which lasts until the thread's next call.
template <class Narrow>
Operand widened(const Operand& block) {
  thread_local Tensor scratch = Tensor::empty({block_depth * packed_stride});
  const Matrix wide{scratch.floats().data(), block.stored.rows, block.stored.columns, packed_stride};
  const int64_t whole = wide.columns / lanes * lanes;
  for (int64_t row = 0; row < wide.rows; ++row) {
    const auto* from = reinterpret_cast<const Narrow*>(block.bytes_at(row * block.stored.stride));
    const std::byte* later = block.bytes_at(std::min(row + 4, wide.rows - 1) * block.stored.stride);
    for (int64_t column = 0; column < whole; column += lanes) {
      __builtin_prefetch(later + 2 * column);
      store(hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Narrow, Floats>(), from + column)),
            wide.row(row) + column);
    }
    widen(block.dtype, reinterpret_cast<const std::byte*>(from + whole),
          {wide.row(row) + whole, wide.row(row) + wide.columns});
  }
  return {wide, block.transposed};
}

/// Into [panels, depth, tile_columns].
void pack_right(const Operand& right, float* packed) {
  const int64_t depth = right.rows();
  const int64_t columns = right.columns();
  const auto place = [&](int64_t column) {
    return packed + column / tile_columns * depth * tile_columns + column % tile_columns;
  };
  if (right.transposed) {
    for (int64_t column = 0; column < columns; column += lanes) {
      const float* rows[lanes];
      for (int lane = 0; lane < lanes; ++lane)
        rows[lane] = right.stored.row(std::min(column + lane, columns - 1));
      rows_to_lanes(rows, depth, splat(1), place(column), tile_columns);
    }
    return;
  }
  for (int64_t at = 0; at < depth; ++at) {
    const float* row = right.stored.row(at);
    const float* later = right.stored.row(std::min(at + 4, depth - 1));
    for (int64_t column = 0; column < columns; column += lanes) {
      __builtin_prefetch(later + column);
      store(load_first(row + column, columns - column), place(column) + at * tile_columns);
    }
  }
}

/// From [depth, rows] into [tiles, depth, tile_rows].
void pack_left(ConstMatrix stored, float* packed) {
  const int64_t whole = stored.columns / tile_rows * tile_rows;
  for (int64_t at = 0; at < stored.rows; ++at) {
    const float* from = stored.row(at);
    const float* later = stored.row(std::min(at + 8, stored.rows - 1));
    for (int64_t row = 0; row < stored.columns; row += 16) __builtin_prefetch(later + row);
    float* to = packed + at * tile_rows;
    for (int64_t row = 0; row < whole; row += tile_rows)
      std::memcpy(to + row * packed_stride, from + row, tile_rows * sizeof(float));
    std::copy(from + whole, from + stored.columns, to + whole * packed_stride);
  }
}

/// `upcoming` is what is packed next. The last tiles fetch it, a column of cache lines each.
void multiply_slab(const ProductJob& job, const float* packed_right, float* packed_left,
                   std::array<ConstMatrix, 2> upcoming) {
  const std::array lines = {divide_up(upcoming[0].columns, 16), divide_up(upcoming[1].columns, 16)};
  int64_t tiles_left = divide_up(job.out.rows, tile_rows) * divide_up(job.out.columns, tile_columns);
  using Multiply = void (*)(const Tile&);
  static constexpr Multiply by_vectors[] = {multiply<1>, multiply<2>, multiply<std::min(3, tile_vectors)>,
                                            multiply<tile_vectors>};
  const ConstMatrix left = job.left.stored;
  const bool is_packed = job.left.transposed;
  if (is_packed) pack_left(left, packed_left);
  Tile tile{.row_step = is_packed ? 1 : left.stride,
            .depth_step = is_packed ? tile_rows : 1,
            .depth = job.left.columns(),
            .factor = job.factor};
  for (int64_t row = 0; row < job.out.rows; row += tile_rows) {
    const int64_t rows = std::min<int64_t>(tile_rows, job.out.rows - row);
    tile.left = is_packed ? packed_left + row * packed_stride : left.row(row);
    for (int64_t column = 0; column < job.out.columns; column += tile_columns) {
      const int64_t columns = std::min(tile_columns, job.out.columns - column);
      tile.ahead = tile.left;
      tile.ahead_step = 0;
      if (--tiles_left < lines[0] + lines[1]) {
        const bool is_first = tiles_left < lines[0];
        tile.ahead = upcoming[is_first ? 0 : 1].data + 16 * (is_first ? tiles_left : tiles_left - lines[0]);
        tile.ahead_step = upcoming[is_first ? 0 : 1].stride;
      } else if (!is_packed) {
        // The next rows of the left operand, spread over this tile's panels.
        tile.ahead = tile.left + (tile_rows + column / tile_columns % tile_rows) * left.stride;
        tile.ahead_step = 1;
      }
      tile.right = packed_right + column * tile.depth;
      tile.out = job.out.slice_rows(row, rows).slice_columns(column, columns);
      tile.start = job.start.data == nullptr ? ConstMatrix()
                                             : job.start.slice_rows(row, rows).slice_columns(column, columns);
      tile.bias = job.bias == nullptr ? nullptr : job.bias + column;
      by_vectors[divide_up(columns, lanes) - 1](tile);
    }
  }
}

}  // namespace

/// Each block of the width packs a transposed left operand again, so there a shallow block is wider.
int64_t product_width(const ProductJob& job) {
  if (!job.left.transposed || job.right.dtype != DType::f32) return block_width;
  return std::min<int64_t>(block_floats / depth_of_blocks(job) / 64 * 64, 512);
}

/// The job is at most `product_width` wide.
void product_block(const ProductJob& job) {
  thread_local Tensor scratch = Tensor::empty({block_floats + slab_rows * packed_stride});
  float* packed = scratch.floats().data();
  const int64_t total = job.left.columns();
  const int64_t most = depth_of_blocks(job);
  const int64_t slab = job.left.transposed ? slab_rows : job.out.rows;
  for (int64_t first = 0; first < total; first += most) {
    const int64_t depth = std::min(most, total - first);
    const Operand right = job.right.slice_rows(first, depth);
    pack_right(right.dtype == DType::f32    ? right
               : right.dtype == DType::bf16 ? widened<hwy::bfloat16_t>(right)
                                            : widened<hwy::float16_t>(right),
               packed);
    for (int64_t row = 0; row < job.out.rows; row += slab) {
      const int64_t rows = std::min(slab, job.out.rows - row);
      const ConstMatrix start = first > 0 ? job.out : job.start;
      const bool is_last = row + rows == job.out.rows;
      const int64_t next = is_last ? first + depth : first;
      const int64_t next_row = is_last ? 0 : row + rows;
      std::array<ConstMatrix, 2> upcoming;
      if (next < total && is_last && right.dtype == DType::f32)
        upcoming[0] = job.right.slice_rows(next, std::min(most, total - next)).stored;
      if (next < total && job.left.transposed)
        upcoming[1] = job.left.slice_rows(next_row, std::min(slab, job.out.rows - next_row))
                          .slice_columns(next, depth)
                          .stored;
      multiply_slab({.left = job.left.slice_rows(row, rows).slice_columns(first, depth),
                     .out = job.out.slice_rows(row, rows),
                     .start = start.data == nullptr ? start : start.slice_rows(row, rows),
                     .bias = first > 0 ? nullptr : job.bias,
                     .factor = job.factor},
                    packed, packed + block_floats, upcoming);
    }
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(product_width);
HWY_EXPORT(product_block);

// Each task packs its own columns of the right operand, so tasks are as tall as leaves every thread a few.
void product(const ProductJob& job) {
  const int64_t rows = job.out.rows;
  const int64_t columns = job.out.columns;
  if (rows == 0 || columns == 0 || job.left.columns() == 0) return;
  constexpr int64_t panel = 64;
  constexpr int64_t least_work = 200'000;  // multiply-adds that are worth handing to a thread
  const int64_t threads = thread_count();
  const int64_t panels = divide_up(columns, panel);
  const int64_t across = divide_up(columns, HWY_DYNAMIC_DISPATCH(product_width)(job));
  const int64_t tiles = divide_up(rows, 6);
  const int64_t wanted = std::min(threads == 1 ? 1
                                               : (rows < 256    ? 1
                                                  : rows < 1024 ? 2
                                                                : 4) *
                                                     threads,
                                  rows * columns * job.left.columns() / least_work);
  int64_t down = std::max(divide_up(rows, 1024), divide_up(wanted, across));
  if (down * across > 1 && down * across < 16 * threads && down * across % 2 == 1) ++down;
  down = std::clamp<int64_t>(down, 1, divide_up(tiles, 2));
  parallel_for(down * across, [&](int64_t task) {
    const int64_t row = task / across * tiles / down * 6;
    const int64_t height = std::min(rows, (task / across + 1) * tiles / down * 6) - row;
    const int64_t column = task % across * panels / across * panel;
    const int64_t width = std::min(columns, (task % across + 1) * panels / across * panel) - column;
    HWY_DYNAMIC_DISPATCH(product_block)(job.part(row, height, column, width));
  });
}

}  // namespace grille::kernels
#endif

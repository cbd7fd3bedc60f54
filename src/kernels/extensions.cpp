#include "kernels/extensions.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include "offered/core/numbers.h"
#include "offered/core/platform.h"

#define GRILLE_VNNI gnu::target("avx512f,avx512bw,avx512vnni")
#define GRILLE_BF16 gnu::target("avx512f,avx512bw,avx512bf16")
#define GRILLE_AMX gnu::target("avx512f,avx512bw,avx512vnni,amx-tile,amx-int8,amx-bf16")

namespace grille::kernels {
namespace {

constexpr int tile_side = 16;  // rows, and words in each

[[GRILLE_AMX]] void shape_tiles() {
  struct alignas(64) TileShapes {
    uint8_t palette[16] = {1};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr TileShapes shapes;
  asm volatile("ldtilecfg %0" : : "m"(shapes));  // g++ 12's intrinsic says that it reads only 8 bytes
}

[[GRILLE_AMX]] void release_tiles() {
  _tile_release();
}

[[GRILLE_VNNI, gnu::always_inline]] inline __m512i broadcast_word(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return _mm512_set1_epi32(word);
}

template <int rows>
[[GRILLE_BF16]] void multiply_pairs(const SquareProduct& job, int64_t first_row) {
  __m512 sums[rows][2];
#pragma GCC unroll 16
  for (int at = 0; at < 2 * rows; ++at)
    sums[at / 2][at % 2] =
        job.adds ? _mm512_loadu_ps(job.out.row(first_row + at / 2) + at % 2 * 16) : _mm512_setzero_ps();
  const Pair* right = job.right;
  for (int64_t square = 0; square < job.squares; ++square) {
    const Pair* left = job.left + square * job.left_step + first_row * tile_side;
    for (int pair = 0; pair < tile_side; ++pair, right += square_side) {
      const __m512bh columns[2] = {reinterpret_cast<__m512bh>(_mm512_loadu_si512(right)),
                                   reinterpret_cast<__m512bh>(_mm512_loadu_si512(right + 16))};
#pragma GCC unroll 8
      for (int row = 0; row < rows; ++row) {
        const auto factor = reinterpret_cast<__m512bh>(_mm512_set1_epi32(left[row * tile_side + pair]));
        sums[row][0] = _mm512_dpbf16_ps(sums[row][0], factor, columns[0]);
        sums[row][1] = _mm512_dpbf16_ps(sums[row][1], factor, columns[1]);
      }
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < 2 * rows; ++at)
    _mm512_storeu_ps(job.out.row(first_row + at / 2) + at % 2 * 16, sums[at / 2][at % 2]);
}

/// Some rows of an int8 product, from one strip of outputs on.
struct Int8Tile {
  Int8Tile(const Int8Job& whole, const InputBlock* all_inputs, int64_t first_row, int64_t first_column)
      : job(whole),
        row(first_row),
        column(first_column),
        blocks(divide_up(job.in.columns, int8_block)),
        inputs(all_inputs + row * blocks),
        weights(job.weights + column / int8_strip_width * blocks) {}

  [[GRILLE_VNNI, gnu::always_inline]] __m512 bias(int strip) const {
    return job.bias == nullptr ? _mm512_setzero_ps()
                               : _mm512_loadu_ps(job.bias + column + strip * int8_strip_width);
  }

  [[GRILLE_VNNI, gnu::always_inline]] void write(int own_row, int strip, __m512 total) const {
    const int64_t first = column + strip * int8_strip_width;
    const auto wanted =
        static_cast<__mmask16>((1 << std::min(int8_strip_width, job.out.columns - first)) - 1);
    float* out = job.out.row(row + own_row) + first;
    _mm512_mask_storeu_ps(out, wanted,
                          job.add_to_out ? _mm512_add_ps(total, _mm512_maskz_loadu_ps(wanted, out)) : total);
  }

  const Int8Job& job;
  int64_t row;
  int64_t column;
  int64_t blocks;
  const InputBlock* inputs;
  const WeightBlock* weights;
};

/// `sum` is of a block's products, without the input's zero point.
[[GRILLE_VNNI, gnu::always_inline]] inline __m512 add_block(__m512 total, __m512i sum,
                                                            const InputBlock& input, __m512i scale_and_sum) {
  sum = _mm512_dpwssd_epi32(sum, scale_and_sum, broadcast_word(&input.minus_zero_point));
  const __m512 scales = _mm512_castsi512_ps(_mm512_and_si512(scale_and_sum, _mm512_set1_epi32(-0x10000)));
  return _mm512_fmadd_ps(_mm512_mul_ps(_mm512_maskz_cvtepi32_ps(0xffff, sum), scales),
                         _mm512_set1_ps(input.scale), total);
}

// Six rows by two strips of sums, as many totals, two of weights and a broadcast take 27 of 32 registers.
constexpr int vnni_rows = 6;

template <int rows, int strips>
[[GRILLE_VNNI]] void multiply_bytes(const Int8Tile& tile) {
  const int64_t blocks = tile.blocks;
  __m512 totals[rows * strips];
#pragma GCC unroll 12
  for (int at = 0; at < rows * strips; ++at) totals[at] = tile.bias(at % strips);
  const InputBlock* inputs = tile.inputs;
  for (const WeightBlock* weights = tile.weights; weights < tile.weights + blocks; ++weights, ++inputs) {
    __m512i sums[rows * strips];
#pragma GCC unroll 12
    for (__m512i& sum : sums) sum = _mm512_setzero_si512();
#pragma GCC unroll 16
    for (int step = 0; step < int8_block / 4; ++step) {
#pragma GCC unroll 12
      for (int at = 0; at < rows * strips; ++at) {
        const WeightBlock* own = weights + at % strips * blocks;
        if (rows < vnni_rows && at < strips) __builtin_prefetch(own[4].values[step], 0, 2);
        sums[at] =
            _mm512_dpbusd_epi32(sums[at], broadcast_word(&inputs[at / strips * blocks].values[4 * step]),
                                _mm512_load_si512(own->values[step]));
      }
    }
#pragma GCC unroll 12
    for (int at = 0; at < rows * strips; ++at)
      totals[at] = add_block(totals[at], sums[at], inputs[at / strips * blocks],
                             _mm512_load_si512(weights[at % strips * blocks].scale_and_sum));
  }
#pragma GCC unroll 12
  for (int at = 0; at < rows * strips; ++at) tile.write(at / strips, at % strips, totals[at]);
}

// Sixteen rows by one strip. A block is one instruction, and is scaled while the next is multiplied.
[[GRILLE_AMX]] void multiply_byte_tiles(const Int8Tile& tile) {
  const int64_t blocks = tile.blocks;
  alignas(64) int32_t sums[2][tile_side][tile_side];
  __m512 totals[tile_side];
#pragma GCC unroll 16
  for (__m512& total : totals) total = tile.bias(0);
  for (int64_t block = 0; block <= blocks; ++block) {
    if (block < blocks) {
      _tile_zero(0);
      _tile_loadd(1, tile.inputs[block].values, blocks * sizeof(InputBlock));
      _tile_loadd(2, tile.weights[block].values, 64);
      _tile_dpbusd(0, 1, 2);
    }
    if (const int64_t last = block - 1; last >= 0) {
      const __m512i scale_and_sum = _mm512_load_si512(tile.weights[last].scale_and_sum);
#pragma GCC unroll 16
      for (int row = 0; row < tile_side; ++row)
        totals[row] = add_block(totals[row], _mm512_load_si512(sums[last % 2][row]),
                                tile.inputs[row * blocks + last], scale_and_sum);
    }
    if (block < blocks) _tile_stored(0, sums[block % 2], 64);
  }
#pragma GCC unroll 16
  for (int row = 0; row < tile_side; ++row) tile.write(row, 0, totals[row]);
}

}  // namespace

Extension best_extension() {
  static const Extension best = [] {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    if (!__builtin_cpu_supports("avx512vnni")) return Extension::none;
    if (!__builtin_cpu_supports("avx512bf16")) return Extension::vnni;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    constexpr unsigned amx = 1U << 22 | 1U << 24 | 1U << 25;  // bf16, tiles and int8
    return (edx & amx) == amx && platform::ask_for_tiles() ? Extension::amx : Extension::bf16;
  }();
  return best;
}

TileScope::TileScope() {
  if (extension() == Extension::amx) shape_tiles();
}

TileScope::~TileScope() {
  if (extension() == Extension::amx) release_tiles();
}

void multiply_squares_avx512(const SquareProduct& job) {
  for (int64_t row = 0; row < job.out.rows; row += 8)
    job.out.rows - row > 2 ? multiply_pairs<8>(job, row) : multiply_pairs<2>(job, row);
}

// Tiles 0 to 3 are the quarters of the sums, 4 and 5 the left's halves, and 6 and 7 the right's.
[[GRILLE_AMX]] void multiply_squares_amx(const SquareProduct& job) {
  const bool is_tall = job.out.rows > tile_side;
  const int64_t stride = job.out.stride * 4;
  if (job.adds) {
    _tile_loadd(0, job.out.data, stride);
    _tile_loadd(1, job.out.data + tile_side, stride);
  } else {
    _tile_zero(0);
    _tile_zero(1);
  }
  if (job.adds && is_tall) {
    _tile_loadd(2, job.out.row(tile_side), stride);
    _tile_loadd(3, job.out.row(tile_side) + tile_side, stride);
  } else {
    _tile_zero(2);
    _tile_zero(3);
  }
  for (int64_t square = 0; square < job.squares; ++square) {
    const Pair* left = job.left + square * job.left_step;
    const Pair* right = job.right + square * square_pairs;
    _tile_loadd(4, left, 64);
    _tile_loadd(6, right, 128);
    _tile_dpbf16ps(0, 4, 6);
    _tile_loadd(7, right + tile_side, 128);
    _tile_dpbf16ps(1, 4, 7);
    if (!is_tall) continue;
    _tile_loadd(5, left + square_pairs / 2, 64);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  }
  _tile_stored(0, job.out.data, stride);
  _tile_stored(1, job.out.data + tile_side, stride);
  if (!is_tall) return;
  _tile_stored(2, job.out.row(tile_side), stride);
  _tile_stored(3, job.out.row(tile_side) + tile_side, stride);
}

void int8_products_avx512(const Int8Job& job, const InputBlock* inputs, const LinearBlock& block) {
  using Multiply = void (*)(const Int8Tile&);
  static constexpr Multiply by_size[2][vnni_rows] = {
      {multiply_bytes<1, 1>, multiply_bytes<2, 1>, multiply_bytes<3, 1>, multiply_bytes<4, 1>,
       multiply_bytes<5, 1>, multiply_bytes<6, 1>},
      {multiply_bytes<1, 2>, multiply_bytes<2, 2>, multiply_bytes<3, 2>, multiply_bytes<4, 2>,
       multiply_bytes<5, 2>, multiply_bytes<6, 2>}};
  const int64_t tiles = extension() == Extension::amx ? (block.end_row - block.first_row) / tile_side : 0;
  const int64_t rest = block.first_row + tiles * tile_side;
  if (tiles > 0) shape_tiles();
  for (int64_t column = block.first_column; column < block.end_column; column += 2 * int8_strip_width) {
    const int64_t strips = block.end_column - column > int8_strip_width ? 2 : 1;
    for (int64_t row = block.first_row; row < rest; row += tile_side) {
      for (int64_t strip = 0; strip < strips; ++strip)
        multiply_byte_tiles({job, inputs, row, column + strip * int8_strip_width});
    }
    for (int64_t row = rest; row < block.end_row; row += vnni_rows)
      by_size[strips - 1][std::min<int64_t>(vnni_rows, block.end_row - row) - 1]({job, inputs, row, column});
  }
  if (tiles > 0) release_tiles();
}

}  // namespace grille::kernels
#else
namespace grille::kernels {

Extension best_extension() {
  return Extension::none;
}

TileScope::TileScope() = default;
TileScope::~TileScope() = default;

}  // namespace grille::kernels
#endif

#include "offered/kernels/int8.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "grille/core/tensor.h"
#include "grille/core/threads.h"
#include "kernels/extensions.h"
#include "offered/core/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/int8.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

constexpr float least_scale = 1e-30F;  // its reciprocal is finite

using Reals = hn::CappedTag<float, 8>;
using Sums = hn::RebindToSigned<Reals>;
using Sum = hn::Vec<Sums>;
constexpr int sum_lanes = static_cast<int>(hn::MaxLanes(Sums()));

// `dot_halves` multiplies the signed halves of each lane, and adds the two. `dot_bytes` multiplies four
// unsigned bytes with four signed ones, twice, and adds all eight.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
constexpr bool multiplies_bytes = true;

HWY_INLINE Sum dot_halves(Sum left, Sum right) {
#if HWY_TARGET == HWY_SSE4
  return {_mm_madd_epi16(left.raw, right.raw)};
#else
  return {_mm256_madd_epi16(left.raw, right.raw)};
#endif
}

// Four products are added in 16 bits, which takes a quarter fewer multiplies than widening every two.
// `quantise_weights` keeps that from overflowing.
HWY_INLINE Sum dot_bytes(Sum input, Sum weight, Sum next_input, Sum next_weight) {
#if HWY_TARGET == HWY_SSE4
  const Sum halves{_mm_add_epi16(_mm_maddubs_epi16(input.raw, weight.raw),
                                 _mm_maddubs_epi16(next_input.raw, next_weight.raw))};
#else
  const Sum halves{_mm256_add_epi16(_mm256_maddubs_epi16(input.raw, weight.raw),
                                    _mm256_maddubs_epi16(next_input.raw, next_weight.raw))};
#endif
  return dot_halves(halves, hn::Set(Sums(), 0x10001));
}

// Without this g++ computes all of a block's products before it adds any, and spills them.
HWY_INLINE void keep_in_register(Sum& sum) {
  asm("" : "+v"(sum.raw));
}
#else
constexpr bool multiplies_bytes = false;

template <int first_bit, int bits>
HWY_INLINE Sum field(Sum words) {
  const auto raised = hn::ShiftLeft<32 - bits - first_bit>(hn::BitCast(hn::RebindToUnsigned<Sums>(), words));
  return hn::ShiftRight<32 - bits>(hn::BitCast(Sums(), raised));
}

HWY_INLINE Sum dot_halves(Sum left, Sum right) {
  return hn::Add(hn::Mul(field<0, 16>(left), field<0, 16>(right)),
                 hn::Mul(field<16, 16>(left), field<16, 16>(right)));
}

template <int first_bit = 0>
HWY_INLINE Sum dot_four(Sum input, Sum weight) {
  Sum sum = hn::Mul(hn::And(field<first_bit, 8>(input), hn::Set(Sums(), 255)), field<first_bit, 8>(weight));
  if constexpr (first_bit < 24) sum = hn::Add(sum, dot_four<first_bit + 8>(input, weight));
  return sum;
}

HWY_INLINE Sum dot_bytes(Sum input, Sum weight, Sum next_input, Sum next_weight) {
  return hn::Add(dot_four(input, weight), dot_four(next_input, next_weight));
}

HWY_INLINE void keep_in_register(Sum& /*sum*/) {}
#endif

HWY_INLINE Sum load_words(const void* from) {
  return hn::LoadU(Sums(), static_cast<const int32_t*>(from));
}

HWY_INLINE Sum splat_word(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return hn::Set(Sums(), word);
}

HWY_INLINE void quantise_block(const float* from, InputBlock& block) {
  Vector low = zero();
  Vector high = zero();
  Vector poison = zero();  // NaN unless all are finite
#pragma GCC unroll 8
  for (int at = 0; at < int8_block; at += lanes) {
    const Vector x = load(from + at);
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    poison = hn::MulAdd(x, zero(), poison);
  }
  const bool is_finite = hn::AllTrue(Floats(), hn::Eq(poison, zero()));
  low = hn::MinOfLanes(Floats(), low);
  const Vector scale =
      hn::Max(hn::Mul(hn::Sub(hn::MaxOfLanes(Floats(), high), low), splat(1.0F / 255)), splat(least_scale));
  const Vector reciprocal = hn::Div(splat(1), scale);
  const auto lowest = hn::NearestInt(hn::Mul(low, reciprocal));
  const hn::Rebind<uint8_t, Floats> bytes;
  if (!is_finite) {
    block = {.scale = NAN};
    return;
  }
#pragma GCC unroll 8
  for (int at = 0; at < int8_block; at += lanes) {
    const auto steps = hn::NearestInt(hn::Mul(load(from + at), reciprocal));
    hn::StoreU(hn::DemoteTo(bytes, hn::Sub(steps, lowest)), bytes, block.values + at);
  }
  block.scale = hn::GetLane(scale);
  block.minus_zero_point = static_cast<uint16_t>(hn::GetLane(lowest));
}

// Four rows by two vectors of sums, four of weights, two of inputs and two of products fill 16 registers.
constexpr int most_rows = 4;

struct TilePlace {
  int64_t row;
  int64_t column;
};

template <int rows>
HWY_NOINLINE void multiply_tile(const Int8Job& job, const InputBlock* all_inputs, TilePlace place) {
  const int64_t blocks = divide_up(job.in.columns, int8_block);
  const WeightBlock* weights = job.weights + place.column / int8_strip_width * blocks;
  const int64_t in_strip = place.column % int8_strip_width;
  const InputBlock* inputs = all_inputs + place.row * blocks;
  constexpr int width = 2 * sum_lanes;
  HWY_ALIGN float totals[rows][width];
#pragma GCC unroll 4
  for (int row = 0; row < rows; ++row) {
    __builtin_prefetch(job.out.row(place.row + row) + place.column, 1);
    for (int column = 0; column < width; column += sum_lanes)
      hn::StoreU(
          job.bias == nullptr ? hn::Zero(Reals()) : hn::LoadU(Reals(), job.bias + place.column + column),
          Reals(), &totals[row][column]);
  }
  for (const WeightBlock* end = weights + blocks; weights < end; ++weights, ++inputs) {
    const uint32_t* words = &weights->scale_and_sum[in_strip];
    Sum sums[rows][2];
#pragma GCC unroll 8
    for (int at = 0; at < 2 * rows; ++at)
      sums[at / 2][at % 2] = dot_halves(load_words(words + at % 2 * sum_lanes),
                                        splat_word(&inputs[at / 2 * blocks].minus_zero_point));
#pragma GCC unroll 2
    for (int64_t step = 0; step < int8_block / 4; step += 2) {
      // A few rows wait on memory.
      for (int64_t line = 0; line < 2; ++line) __builtin_prefetch(weights[4].values[step + line], 0, 2);
      Sum weight[2][2];
#pragma GCC unroll 4
      for (int at = 0; at < 4; ++at)
        weight[at / 2][at % 2] = load_words(weights->values[step + at / 2][in_strip + at % 2 * sum_lanes]);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        const uint8_t* values = &inputs[row * blocks].values[4 * step];
        const Sum first = splat_word(values);
        const Sum second = splat_word(values + 4);
#pragma GCC unroll 2
        for (int n = 0; n < 2; ++n) {
          sums[row][n] = hn::Add(sums[row][n], dot_bytes(first, weight[0][n], second, weight[1][n]));
          if (row < 3) keep_in_register(sums[row][n]);  // the last row may use memory
        }
      }
    }
#pragma GCC unroll 8
    for (int at = 0; at < 2 * rows; ++at) {
      const auto scales =
          hn::BitCast(Reals(), hn::AndNot(hn::Set(Sums(), 0xffff), load_words(words + at % 2 * sum_lanes)));
      float* total = &totals[at / 2][at % 2 * sum_lanes];
      hn::StoreU(hn::MulAdd(hn::Mul(hn::ConvertTo(Reals(), sums[at / 2][at % 2]), scales),
                            hn::Set(Reals(), inputs[at / 2 * blocks].scale), hn::LoadU(Reals(), total)),
                 Reals(), total);
    }
  }
  const int64_t columns = job.out.columns - place.column;
#pragma GCC unroll 4
  for (int row = 0; row < rows; ++row) {
    float* out = job.out.row(place.row + row) + place.column;
    for (int64_t column = 0; columns < width && column < columns; ++column)
      out[column] = job.add_to_out ? totals[row][column] + out[column] : totals[row][column];
    for (int column = 0; columns >= width && column < width; column += sum_lanes) {
      const auto total = hn::LoadU(Reals(), &totals[row][column]);
      hn::StoreU(job.add_to_out ? hn::Add(total, hn::LoadU(Reals(), out + column)) : total, Reals(),
                 out + column);
    }
  }
}

}  // namespace

bool has_byte_products() {
  return multiplies_bytes;
}

void quantise_rows(ConstMatrix in, InputBlock* blocks) {
  for (int64_t row = 0; row < in.rows; ++row) {
    int64_t first = 0;
    for (; first + int8_block <= in.columns; first += int8_block)
      quantise_block(in.row(row) + first, *blocks++);
    if (first == in.columns) continue;
    float last[int8_block] = {};
    std::copy(in.row(row) + first, in.row(row) + in.columns, last);
    quantise_block(last, *blocks++);
  }
}

// x86 adds the products of inputs 0, 1, 4 and 5 of every eight in 16 bits, and those of the others. An input
// is at most 255, so that is exact if such weights of one sign sum to at most 128. Rounding adds at most 2.
void quantise_column(std::span<const float> weights, int64_t column, WeightBlock* strip) {
  for (; !weights.empty(); weights = weights.subspan(int8_block), ++strip) {
    float largest = least_scale;
    float poison = 0;
    for (int64_t at = 0; at < int8_block; at += at % 4 == 0 ? 2 : 6) {
      const float* x = &weights[at];
      const float sum = x[0] + x[1] + x[4] + x[5];
      const float size = std::abs(x[0]) + std::abs(x[1]) + std::abs(x[4]) + std::abs(x[5]);
      largest = std::max(largest, (size + std::abs(sum)) / 2);
      poison += size * 0;
    }
    const uint32_t scale = (std::bit_cast<uint32_t>(largest / 126.49F) + 0xffff) & 0xffff0000;
    const Vector reciprocal = splat(1 / std::bit_cast<float>(scale));
    const hn::Rebind<int8_t, Floats> bytes;
    int8_t values[int8_block] = {};
    for (int at = 0; poison == 0 && at < int8_block; at += lanes)
      hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(hn::Mul(load(&weights[at]), reciprocal))), bytes,
                 values + at);
    int32_t sum = 0;
    for (const int8_t value : values) sum += value;
    for (int64_t step = 0; step < int8_block / 4; ++step)
      std::memcpy(strip->values[step][column], values + 4 * step, 4);
    strip->scale_and_sum[column] =
        poison == 0 ? scale | static_cast<uint16_t>(sum) : std::bit_cast<uint32_t>(NAN);
  }
}

void int8_products(const Int8Job& job, const InputBlock* inputs, const LinearBlock& block) {
  if constexpr (has_extensions) {
    if (extension() >= Extension::vnni) return int8_products_avx512(job, inputs, block);
  }
  using Multiply = void (*)(const Int8Job&, const InputBlock*, TilePlace);
  static constexpr Multiply by_rows[most_rows] = {multiply_tile<1>, multiply_tile<2>, multiply_tile<3>,
                                                  multiply_tile<4>};
  for (int64_t column = block.first_column; column < block.end_column; column += int64_t{2} * sum_lanes) {
    for (int64_t row = block.first_row; row < block.end_row; row += most_rows)
      by_rows[std::min<int64_t>(most_rows, block.end_row - row) - 1](job, inputs, {row, column});
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(has_byte_products);
HWY_EXPORT(quantise_rows);
HWY_EXPORT(quantise_column);
HWY_EXPORT(int8_products);

bool has_byte_products() {
  return HWY_DYNAMIC_DISPATCH(has_byte_products)();
}

void quantise_weights(std::span<const float> weights, int64_t column, WeightBlock* strip) {
  HWY_DYNAMIC_DISPATCH(quantise_column)(weights, column, strip);
}

Tensor quantise_inputs(ConstMatrix in) {
  const int64_t blocks = divide_up(in.columns, int8_block);
  Tensor memory = Tensor::empty({in.rows, blocks, sizeof(InputBlock) / sizeof(float)});
  auto* inputs = reinterpret_cast<InputBlock*>(memory.bytes().data());
  parallel_ranges(in.rows, 512 / blocks, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(quantise_rows)(in.slice_rows(begin, end - begin), inputs + begin * blocks);
  });
  return memory;
}

Tasks linear_int8(const Int8Job& job, const Tensor& quantised) {
  const int64_t rows = job.out.rows;
  const int64_t blocks = divide_up(job.in.columns, int8_block);
  const auto* inputs = reinterpret_cast<const InputBlock*>(quantised.bytes().data());
  // A task's inputs, 150 KB at most, stay in L2 while its strips pass through L1.
  const int64_t block_rows =
      round_up(divide_up(rows, divide_up(rows, std::max<int64_t>(2048 / blocks, 32))), 16);
  const int64_t row_blocks = divide_up(rows, block_rows);
  const int64_t strips = divide_up(job.out.columns, int8_strip_width);
  const int64_t wanted = divide_up((rows <= 4 ? 1 : 8) * int64_t{thread_count()}, row_blocks);
  const int64_t across = std::min(strips, std::max(wanted, strips / 128));
  return {row_blocks * across, [=](int64_t task) {
            const int64_t row = task / across * block_rows;
            const auto column = [&](int64_t part) {
              return std::min(job.out.columns, part * strips / across * int8_strip_width);
            };
            HWY_DYNAMIC_DISPATCH(int8_products)
            (job, inputs,
             {row, std::min(rows, row + block_rows), column(task % across), column(task % across + 1)});
          }};
}

}  // namespace grille::kernels
#endif

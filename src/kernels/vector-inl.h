// Vector types and maths that the kernels share. Compiled once for each SIMD target.

#if defined(GRILLE_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRILLE_KERNELS_VECTOR_INL_H
#undef GRILLE_KERNELS_VECTOR_INL_H
#else
#define GRILLE_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "offered/kernels/dropout.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
using LaneMask = hn::Mask<Floats>;

constexpr int lanes = static_cast<int>(hn::MaxLanes(Floats()));
constexpr int vector_registers = lanes == 16 || HWY_ARCH_ARM_A64 ? 32 : 16;
constexpr bool has_extensions = HWY_ARCH_X86_64 != 0 && lanes == 16;  // may have those of extensions.h
constexpr float log2_e = 1.4426950408889634F;

// The register tile of a product. Six rows by four vectors of sums, four of weights and a broadcast take 29
// of 32 registers; by two, 15 of 16.
constexpr int tile_rows = 6;
constexpr int tile_vectors = vector_registers == 32 ? 4 : 2;
constexpr int64_t tile_columns = tile_vectors * lanes;

HWY_INLINE Vector splat(float value) {
  return hn::Set(Floats(), value);
}

HWY_INLINE Vector zero() {
  return hn::Zero(Floats());
}

HWY_INLINE Vector load(const float* from) {
  return hn::LoadU(Floats(), from);
}

HWY_INLINE void store(Vector value, float* to) {
  hn::StoreU(value, Floats(), to);
}

/// Reads no further than `count` floats, and gives `rest` in the other lanes.
HWY_INLINE Vector load_first(const float* from, int64_t count, float rest = 0) {
  if (count >= lanes) return load(from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float part[lanes];
  store(splat(rest), part);
  std::copy_n(from, count, part);
  return load(part);
#else
  const auto wanted = hn::FirstN(Floats(), count);
  return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, Floats(), from), splat(rest));
#endif
}

HWY_INLINE void store_first(Vector value, float* to, int64_t count) {
  if (count >= lanes) return store(value, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float part[lanes];
  store(value, part);
  std::copy_n(part, count, to);
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

HWY_INLINE float sum_of(Vector value) {
  return hn::GetLane(hn::SumOfLanes(Floats(), value));
}

/// 2^x for x <= 127, within 2e-7 relative. Exactly 1 at 0, and 0 below -125 (so at minus infinity too),
/// which keeps denormal numbers out. NaN stays NaN.
HWY_INLINE Vector exp2(Vector x) {
  // The sum rounds x to a whole number n and leaves n + 127, the exponent field of 2^n, in the low bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector rounded = hn::Add(x, rounder);
  const Vector fraction = hn::Sub(x, hn::Sub(rounded, rounder));
  const Vector power = hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Words(), rounded)));
  // The minimax polynomial of 2^f on [-1/2, 1/2], for relative error.
  Vector series = hn::MulAdd(splat(0.00132647273F), fraction, splat(0.00967151277F));
  series = hn::MulAdd(series, fraction, splat(0.0555073374F));
  series = hn::MulAdd(series, fraction, splat(0.240222421F));
  series = hn::MulAdd(series, fraction, splat(0.693146978F));
  series = hn::MulAdd(series, fraction, splat(1));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-125)), hn::Mul(series, power));
}

/// 1 / (1 + e^-x) for any x, within 2e-7.
HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp2(hn::Mul(hn::Abs(x), splat(-log2_e)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, zero()), small, splat(1)), hn::Add(splat(1), small));
}

/// tanh(x) for any x, within 1e-6 relative.
HWY_INLINE Vector tanh(Vector x) {
  const Vector small = exp2(hn::Mul(hn::Abs(x), splat(-2 * log2_e)));
  const Vector far = hn::CopySignToAbs(hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small)), x);
  // Near 0 that difference cancels, and the Taylor series takes over.
  const Vector square = hn::Mul(x, x);
  Vector series = hn::MulAdd(splat(62.0F / 2835), square, splat(-17.0F / 315));
  series = hn::MulAdd(series, square, splat(2.0F / 15));
  series = hn::MulAdd(series, square, splat(-1.0F / 3));
  return hn::IfThenElse(hn::Lt(square, splat(0.09F)), hn::MulAdd(hn::Mul(series, square), x, x), far);
}

/// Whether none of `count` floats, a whole number of vectors, is infinite or NaN.
HWY_INLINE bool all_finite(const float* values, int64_t count) {
  Vector poison = zero();  // x - x is 0 for any other x
  for (int64_t at = 0; at < count; at += lanes)
    poison = hn::Or(poison, hn::Sub(load(values + at), load(values + at)));
  return hn::AllTrue(Floats(), hn::Eq(poison, zero()));
}

/// In every lane.
HWY_INLINE Vector largest_of(std::span<const float> values) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  Vector largest = splat(nothing);
  for (int64_t at = 0, count = std::ssize(values); at < count; at += lanes)
    largest = hn::Max(largest, load_first(&values[at], count - at, nothing));
  return hn::MaxOfLanes(Floats(), largest);
}

/// The mixing of `dropout_draw`.
HWY_INLINE hn::Vec<Words> scramble(hn::Vec<Words> x) {
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(Words(), dropout_first_factor));
  return hn::Mul(hn::Xor(x, hn::ShiftRight<13>(x)), hn::Set(Words(), dropout_second_factor));
}

/// The normal distribution function for any x, within 4e-7 (Abramowitz and Stegun, 7.1.26).
HWY_INLINE Vector normal_cdf(Vector x) {
  const Vector z = hn::Mul(hn::Abs(x), splat(0.70710678F));
  const Vector t = hn::Div(splat(1), hn::MulAdd(splat(0.3275911F), z, splat(1)));
  Vector series = hn::MulAdd(splat(1.061405429F), t, splat(-1.453152027F));
  series = hn::MulAdd(series, t, splat(1.421413741F));
  series = hn::MulAdd(series, t, splat(-0.284496736F));
  series = hn::MulAdd(series, t, splat(0.254829592F));
  const Vector tail =
      hn::Mul(hn::Mul(series, hn::Mul(t, splat(0.5F))), exp2(hn::Mul(hn::Mul(z, z), splat(-log2_e))));
  return hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail));
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

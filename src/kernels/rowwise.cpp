#include "kernels/rowwise.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rowwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

template <Activation activation>
HWY_INLINE Vector activated(Vector x) {
  if constexpr (activation == Activation::silu) {
    return hn::Mul(x, sigmoid(x));
  } else if constexpr (activation == Activation::gelu) {
    return hn::Mul(x, normal_cdf(x));
  } else if constexpr (activation == Activation::gelu_tanh) {
    // (1 + tanh(u)) / 2 = sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3)
    constexpr float slope = 1.5957691216F;
    return hn::Mul(x, sigmoid(hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(0.044715F * slope), splat(slope)))));
  } else {
    return hn::IfThenZeroElse(hn::Lt(x, zero()), x);
  }
}

template <Activation activation>
void activate_as(Matrix x, ConstMatrix gate) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t column = 0; column < x.columns; column += lanes) {
      const int64_t left = x.columns - column;
      Vector value = activated<activation>(load_first(x.row(row) + column, left));
      if (gate.data != nullptr) value = hn::Mul(value, load_first(gate.row(row) + column, left));
      store_first(value, x.row(row) + column, left);
    }
  }
}

}  // namespace

void normalize_rows(ConstMatrix in, const NormWeights& weights, Matrix out) {
  const int64_t width = in.columns;
  for (int64_t row = 0; row < in.rows; ++row) {
    const float* x = in.row(row);
    float mean = 0;
    if (weights.centre) {
      Vector sum = zero();
      for (int64_t at = 0; at < width; at += lanes) sum = hn::Add(sum, load_first(x + at, width - at));
      mean = sum_of(sum) / static_cast<float>(width);
    }
    Vector squares = zero();
    for (int64_t at = 0; at < width; at += lanes) {
      const Vector offset = hn::Sub(load_first(x + at, width - at, mean), splat(mean));
      squares = hn::MulAdd(offset, offset, squares);
    }
    const Vector scale = splat(1 / std::sqrt(sum_of(squares) / static_cast<float>(width) + weights.epsilon));
    for (int64_t at = 0; at < width; at += lanes) {
      const int64_t left = width - at;
      Vector value = hn::Mul(hn::Sub(load_first(x + at, left), splat(mean)), scale);
      value = hn::Mul(value, load_first(weights.gain + at, left));
      if (weights.bias != nullptr) value = hn::Add(value, load_first(weights.bias + at, left));
      store_first(value, out.row(row) + at, left);
    }
  }
}

void activate_rows(Activation activation, Matrix x, ConstMatrix gate) {
  switch (activation) {
    case Activation::silu:
      return activate_as<Activation::silu>(x, gate);
    case Activation::gelu:
      return activate_as<Activation::gelu>(x, gate);
    case Activation::gelu_tanh:
      return activate_as<Activation::gelu_tanh>(x, gate);
    case Activation::relu:
      return activate_as<Activation::relu>(x, gate);
  }
}

void rotate_rows(Matrix heads, ConstMatrix angles) {
  const int64_t half = angles.columns / 2;
  for (int64_t row = 0; row < heads.rows; ++row) {
    for (int64_t d = 0; d < half; d += lanes) {
      const int64_t left = half - d;
      const Vector cosine = load_first(angles.row(row) + d, left);
      const Vector sine = load_first(angles.row(row) + half + d, left);
      for (int64_t head = 0; head < heads.columns; head += 2 * half) {
        float* x = heads.row(row) + head + d;
        const Vector first = load_first(x, left);
        const Vector second = load_first(x + half, left);
        store_first(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), x, left);
        store_first(hn::MulAdd(first, sine, hn::Mul(second, cosine)), x + half, left);
      }
    }
  }
}

float dot_rows(std::span<const float> left, std::span<const float> right) {
  const int64_t count = std::ssize(left);
  Vector sum = zero();
  for (int64_t at = 0; at < count; at += lanes)
    sum = hn::MulAdd(load_first(&left[at], count - at), load_first(&right[at], count - at), sum);
  return sum_of(sum);
}

double log_sum_exp_row(std::span<const float> values) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  const int64_t count = std::ssize(values);
  Vector largest = splat(nothing);
  for (int64_t at = 0; at < count; at += lanes)
    largest = hn::Max(largest, load_first(&values[at], count - at, nothing));
  largest = hn::MaxOfLanes(Floats(), largest);
  // A vocabulary is too long to add up in f32.
  constexpr int64_t block = 32 * lanes;
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += block) {
    Vector sum = zero();
    for (int64_t at = begin; at < std::min(count, begin + block); at += lanes) {
      sum = hn::Add(
          sum, exp2(hn::Mul(hn::Sub(load_first(&values[at], count - at, nothing), largest), splat(log2_e))));
    }
    total += sum_of(sum);
  }
  return hn::GetLane(largest) + std::log(total);
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(normalize_rows);
HWY_EXPORT(activate_rows);
HWY_EXPORT(rotate_rows);
HWY_EXPORT(dot_rows);
HWY_EXPORT(log_sum_exp_row);

void normalize(ConstMatrix in, const NormWeights& weights, Matrix out) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(in, weights, out);
}

void activate(Activation activation, Matrix x, ConstMatrix gate) {
  HWY_DYNAMIC_DISPATCH(activate_rows)(activation, x, gate);
}

void rotate(Matrix heads, ConstMatrix angles) {
  HWY_DYNAMIC_DISPATCH(rotate_rows)(heads, angles);
}

float dot(std::span<const float> left, std::span<const float> right) {
  return HWY_DYNAMIC_DISPATCH(dot_rows)(left, right);
}

double log_sum_exp(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(log_sum_exp_row)(values);
}

}  // namespace grille::kernels
#endif

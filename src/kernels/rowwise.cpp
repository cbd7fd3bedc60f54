#include "offered/kernels/rowwise.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rowwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

// (1 + tanh(u)) / 2 = sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3)
constexpr float gelu_slope = 1.5957691216F;
constexpr float gelu_cubic = 0.044715F;

HWY_INLINE Vector gelu_sigmoid(Vector x) {
  return sigmoid(hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(gelu_cubic * gelu_slope), splat(gelu_slope))));
}

template <Activation activation>
HWY_INLINE Vector activated(Vector x) {
  if constexpr (activation == Activation::silu) {
    return hn::Mul(x, sigmoid(x));
  } else if constexpr (activation == Activation::gelu) {
    return hn::Mul(x, normal_cdf(x));
  } else if constexpr (activation == Activation::gelu_tanh) {
    return hn::Mul(x, gelu_sigmoid(x));
  } else if constexpr (activation == Activation::tanh) {
    return tanh(x);
  } else {
    return hn::IfThenZeroElse(hn::Lt(x, zero()), x);
  }
}

template <Activation activation>
HWY_INLINE Vector slope_at(Vector x) {
  if constexpr (activation == Activation::silu) {
    const Vector s = sigmoid(x);
    return hn::MulAdd(hn::Mul(x, s), hn::Sub(splat(1), s), s);
  } else if constexpr (activation == Activation::gelu) {
    const Vector density = hn::Mul(exp2(hn::Mul(hn::Mul(x, x), splat(-0.5F * log2_e))), splat(0.39894228F));
    return hn::MulAdd(x, density, normal_cdf(x));
  } else if constexpr (activation == Activation::gelu_tanh) {
    const Vector s = gelu_sigmoid(x);
    const Vector inner = hn::MulAdd(hn::Mul(x, x), splat(3 * gelu_cubic * gelu_slope), splat(gelu_slope));
    return hn::MulAdd(hn::Mul(hn::Mul(x, s), hn::Sub(splat(1), s)), inner, s);
  } else if constexpr (activation == Activation::tanh) {
    return hn::NegMulAdd(tanh(x), tanh(x), splat(1));
  } else {
    return hn::IfThenElseZero(hn::Gt(x, zero()), splat(1));
  }
}

template <Activation activation>
void activate_as(ConstMatrix x, ConstMatrix gate, Matrix out) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t column = 0; column < x.columns; column += lanes) {
      const int64_t left = x.columns - column;
      Vector value = activated<activation>(load_first(x.row(row) + column, left));
      if (gate.data != nullptr) value = hn::Mul(value, load_first(gate.row(row) + column, left));
      store_first(value, out.row(row) + column, left);
    }
  }
}

template <Activation activation>
void activate_backward_as(Matrix x, Matrix gate, ConstMatrix d_out) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t column = 0; column < x.columns; column += lanes) {
      const int64_t left = x.columns - column;
      const Vector value = load_first(x.row(row) + column, left);
      const Vector d = load_first(d_out.row(row) + column, left);
      Vector d_x = hn::Mul(d, slope_at<activation>(value));
      if (gate.data != nullptr) {
        d_x = hn::Mul(d_x, load_first(gate.row(row) + column, left));
        store_first(hn::Mul(d, activated<activation>(value)), gate.row(row) + column, left);
      }
      store_first(d_x, x.row(row) + column, left);
    }
  }
}

/// (x - mean) * scale has a mean square of 1.
struct Moments {
  float mean = 0;
  float scale = 0;

  HWY_INLINE Vector standardise(const float* x, int64_t left) const {
    return hn::Mul(hn::Sub(load_first(x, left, mean), splat(mean)), splat(scale));
  }
};

HWY_INLINE Moments moments_of(const float* x, int64_t width, const NormWeights& weights) {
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
  return {mean, 1 / std::sqrt(sum_of(squares) / static_cast<float>(width) + weights.epsilon)};
}

}  // namespace

void normalize_rows(ConstMatrix in, const NormWeights& weights, Matrix out) {
  const int64_t width = in.columns;
  for (int64_t row = 0; row < in.rows; ++row) {
    const Moments moments = moments_of(in.row(row), width, weights);
    for (int64_t at = 0; at < width; at += lanes) {
      const int64_t left = width - at;
      Vector value =
          hn::Mul(moments.standardise(in.row(row) + at, left), load_first(weights.gain + at, left));
      if (weights.bias != nullptr) value = hn::Add(value, load_first(weights.bias + at, left));
      store_first(value, out.row(row) + at, left);
    }
  }
}

// With n the standardised input and g = gain * d_out: d_in = scale * (g - mean(g) - n * mean(g n)). RMSNorm
// has no mean(g).
void normalize_backward_rows(ConstMatrix in, const NormWeights& weights, const NormGradients& d) {
  const int64_t width = in.columns;
  for (int64_t row = 0; row < in.rows; ++row) {
    const Moments moments = moments_of(in.row(row), width, weights);
    Vector plain = zero();
    Vector along = zero();
    for (int64_t at = 0; at < width; at += lanes) {
      const int64_t left = width - at;
      const Vector standard = moments.standardise(in.row(row) + at, left);
      const Vector d_out = load_first(d.out.row(row) + at, left);
      const Vector gained = hn::Mul(d_out, load_first(weights.gain + at, left));
      plain = hn::Add(plain, gained);
      along = hn::MulAdd(gained, standard, along);
      store_first(hn::MulAdd(d_out, standard, load_first(d.gain + at, left)), d.gain + at, left);
    }
    plain = splat(weights.centre ? sum_of(plain) / static_cast<float>(width) : 0);
    along = splat(sum_of(along) / static_cast<float>(width));
    for (int64_t at = 0; at < width; at += lanes) {
      const int64_t left = width - at;
      const Vector gained =
          hn::Mul(load_first(d.out.row(row) + at, left), load_first(weights.gain + at, left));
      const Vector own =
          hn::NegMulAdd(moments.standardise(in.row(row) + at, left), along, hn::Sub(gained, plain));
      store_first(
          hn::MulAdd(own, splat(moments.scale), d.adds_to_in ? load_first(d.in.row(row) + at, left) : zero()),
          d.in.row(row) + at, left);
    }
  }
}

void activate_rows(Activation activation, ConstMatrix x, ConstMatrix gate, Matrix out) {
  static constexpr std::array each = {activate_as<Activation::silu>, activate_as<Activation::gelu>,
                                      activate_as<Activation::gelu_tanh>, activate_as<Activation::relu>,
                                      activate_as<Activation::tanh>};
  each[static_cast<size_t>(activation)](x, gate, out);
}

void activate_backward_rows(Activation activation, Matrix x, Matrix gate, ConstMatrix d_out) {
  static constexpr std::array each = {
      activate_backward_as<Activation::silu>, activate_backward_as<Activation::gelu>,
      activate_backward_as<Activation::gelu_tanh>, activate_backward_as<Activation::relu>,
      activate_backward_as<Activation::tanh>};
  each[static_cast<size_t>(activation)](x, gate, d_out);
}

void rotate_rows(Matrix heads, ConstMatrix angles, bool backward) {
  const int64_t half = angles.columns / 2;
  for (int64_t row = 0; row < heads.rows; ++row) {
    for (int64_t d = 0; d < half; d += lanes) {
      const int64_t left = half - d;
      const Vector cosine = load_first(angles.row(row) + d, left);
      const Vector sine = hn::Mul(load_first(angles.row(row) + half + d, left), splat(backward ? -1 : 1));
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
  const Vector largest = largest_of(values);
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
HWY_EXPORT(normalize_backward_rows);
HWY_EXPORT(activate_rows);
HWY_EXPORT(activate_backward_rows);
HWY_EXPORT(rotate_rows);
HWY_EXPORT(dot_rows);
HWY_EXPORT(log_sum_exp_row);

void normalize(ConstMatrix in, const NormWeights& weights, Matrix out) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(in, weights, out);
}

void normalize_backward(ConstMatrix in, const NormWeights& weights, const NormGradients& d) {
  HWY_DYNAMIC_DISPATCH(normalize_backward_rows)(in, weights, d);
}

void activate(Activation activation, ConstMatrix x, ConstMatrix gate, Matrix out) {
  HWY_DYNAMIC_DISPATCH(activate_rows)(activation, x, gate, out);
}

void activate_backward(Activation activation, Matrix x, Matrix gate, ConstMatrix d_out) {
  HWY_DYNAMIC_DISPATCH(activate_backward_rows)(activation, x, gate, d_out);
}

void rotate(Matrix heads, ConstMatrix angles, bool backward) {
  HWY_DYNAMIC_DISPATCH(rotate_rows)(heads, angles, backward);
}

float dot(std::span<const float> left, std::span<const float> right) {
  return HWY_DYNAMIC_DISPATCH(dot_rows)(left, right);
}

double log_sum_exp(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(log_sum_exp_row)(values);
}

}  // namespace grille::kernels
#endif

#include "offered/kernels/learning.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/learning.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {
namespace {

// Denormal numbers take some processors a hundred times as long, and numbers this small move no weight.
HWY_INLINE Vector moving_average(Vector old, Vector fresh, float weight) {
  const Vector x = hn::MulAdd(hn::Sub(fresh, old), splat(weight), old);
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), splat(1e-30F)), x);
}

}  // namespace

void scaled_softmax_row(std::span<float> logits, double normaliser, float factor) {
  const auto shift = static_cast<float>(normaliser);
  const Vector rest = splat(static_cast<float>(shift - normaliser) * log2_e);
  for (int64_t at = 0, count = std::ssize(logits); at < count; at += lanes) {
    const Vector power =
        hn::MulAdd(hn::Sub(load_first(&logits[at], count - at), splat(shift)), splat(log2_e), rest);
    store_first(hn::IfThenZeroElse(hn::Lt(power, splat(-60)), hn::Mul(exp2(power), splat(factor))),
                &logits[at], count - at);
  }
}

void soft_cap_row(std::span<float> values, float cap) {
  for (int64_t at = 0, count = std::ssize(values); at < count; at += lanes)
    store_first(hn::Mul(tanh(hn::Div(load_first(&values[at], count - at), splat(cap))), splat(cap)),
                &values[at], count - at);
}

int64_t largest_in_row(std::span<const float> values) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  const int64_t count = std::ssize(values);
  const Vector largest = largest_of(values);
  for (int64_t at = 0; at < count; at += lanes) {
    const intptr_t lane =
        hn::FindFirstTrue(Floats(), hn::Eq(load_first(&values[at], count - at, nothing), largest));
    if (lane >= 0) return at + lane;
  }
  return 0;
}

void drop_out_row(std::span<float> values, uint64_t stream, uint32_t drop_below, float keep_scale) {
  const auto word = [](uint32_t value) { return hn::Set(Words(), value); };
  const auto low = word(static_cast<uint32_t>(stream));
  const auto high = word(static_cast<uint32_t>(stream >> 32));
  for (int64_t at = 0, count = std::ssize(values); at < count; at += lanes) {
    const auto x = scramble(hn::Xor(
        hn::Mul(hn::Add(hn::Iota(Words(), static_cast<uint32_t>(at)), low), word(0x9e3779b9U)), high));
    const LaneMask dropped = hn::RebindMask(Floats(), hn::Lt(x, word(drop_below)));
    store_first(hn::IfThenZeroElse(dropped, hn::Mul(load_first(&values[at], count - at), splat(keep_scale))),
                &values[at], count - at);
  }
}

void add_scaled_row(std::span<float> to, const float* from, float factor) {
  for (int64_t at = 0, count = std::ssize(to); at < count; at += lanes)
    store_first(hn::MulAdd(load_first(from + at, count - at), splat(factor), load_first(&to[at], count - at)),
                &to[at], count - at);
}

double sum_of_squares_row(std::span<const float> values) {
  constexpr int64_t block = 64 * lanes;
  const int64_t count = std::ssize(values);
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += block) {
    Vector sum = zero();
    for (int64_t at = begin; at < std::min(count, begin + block); at += lanes) {
      const Vector value = load_first(&values[at], count - at);
      sum = hn::MulAdd(value, value, sum);
    }
    total += sum_of(sum);
  }
  return total;
}

void adam_update_row(const AdamState& state, const AdamStep& step) {
  for (int64_t at = 0, count = std::ssize(state.values); at < count; at += lanes) {
    const int64_t left = count - at;
    const Vector gradient = hn::Mul(load_first(state.gradients + at, left), splat(step.gradient_scale));
    const Vector mean = moving_average(load_first(state.means + at, left), gradient, step.new_mean);
    const Vector square =
        moving_average(load_first(state.squares + at, left), hn::Mul(gradient, gradient), step.new_square);
    const Vector move = hn::Div(mean, hn::MulAdd(hn::Sqrt(square), splat(step.unbias), splat(step.epsilon)));
    store_first(hn::NegMulAdd(move, splat(step.step_size),
                              hn::Mul(load_first(&state.values[at], left), splat(step.keep))),
                &state.values[at], left);
    store_first(mean, state.means + at, left);
    store_first(square, state.squares + at, left);
    store_first(zero(), state.gradients + at, left);
  }
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(scaled_softmax_row);
HWY_EXPORT(soft_cap_row);
HWY_EXPORT(largest_in_row);
HWY_EXPORT(drop_out_row);
HWY_EXPORT(add_scaled_row);
HWY_EXPORT(sum_of_squares_row);
HWY_EXPORT(adam_update_row);

void scaled_softmax(std::span<float> logits, double normaliser, float factor) {
  HWY_DYNAMIC_DISPATCH(scaled_softmax_row)(logits, normaliser, factor);
}

void soft_cap(std::span<float> values, float cap) {
  HWY_DYNAMIC_DISPATCH(soft_cap_row)(values, cap);
}

int64_t index_of_largest(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(largest_in_row)(values);
}

void drop_out(std::span<float> values, uint64_t stream, uint32_t drop_below, float keep_scale) {
  HWY_DYNAMIC_DISPATCH(drop_out_row)(values, stream, drop_below, keep_scale);
}

void add_scaled(std::span<float> to, const float* from, float factor) {
  HWY_DYNAMIC_DISPATCH(add_scaled_row)(to, from, factor);
}

double sum_of_squares(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(sum_of_squares_row)(values);
}

void adam_update(const AdamState& state, const AdamStep& step) {
  HWY_DYNAMIC_DISPATCH(adam_update_row)(state, step);
}

}  // namespace grille::kernels
#endif

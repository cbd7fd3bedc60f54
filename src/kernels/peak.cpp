#include "grille/kernels/peak.h"

#include <atomic>
#include <chrono>

#include "grille/core/threads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/peak.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace grille::kernels::HWY_NAMESPACE {

// Returns the operations done. There are enough independent chains to hide the latency of every FMA unit.
int64_t multiply_add() {
  constexpr int chains = vector_registers == 32 ? 24 : 12;
  constexpr int64_t rounds = 200'000;
  volatile float opaque = 0.5F;  // keeps the compiler from folding or dropping the loop
  const Vector factor = splat(opaque);
  Vector sums[chains];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = splat(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
#pragma GCC unroll 24
  for (const Vector& sum : sums) opaque = sum_of(sum);
  return 2 * rounds * chains * lanes;
}

}  // namespace grille::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace grille::kernels {

HWY_EXPORT(multiply_add);

int64_t multiply_add() {
  return HWY_DYNAMIC_DISPATCH(multiply_add)();
}

}  // namespace grille::kernels

double grille::measure_fma_peak() {
  std::atomic<int64_t> operations = 0;
  const auto start = std::chrono::steady_clock::now();
  parallel_for(64 * thread_count(), [&](int64_t) { operations += kernels::multiply_add(); });
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return static_cast<double>(operations) / time.count() / 1e9;
}
#endif

// Forward attention as a share of the machine's FMA peak. Prints one line of JSON for each mask.

#include "grille/ops/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "grille/core/random.h"
#include "grille/kernels/simd.h"
#include "grille/mask/masks.h"
#include "kernels/peak.h"

namespace {

using namespace grille;

constexpr int64_t heads = 8;
constexpr int64_t length = 4096;
constexpr int64_t dim = 64;
constexpr int rounds = 15;

Tensor random_heads(Random& random) {
  Tensor tensor = Tensor::empty({1, heads, length, dim});
  for (float& value : tensor.floats()) value = static_cast<float>(random.normal());
  return tensor;
}

Mask random_order(Random& random) {
  std::vector<int64_t> ranks(length);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (int64_t last = length - 1; last > 0; --last) std::swap(ranks[last], ranks[random.between(0, last)]);
  return masks::order(ranks);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) use_simd_target(argv[1]);
  Random random(1);
  const Tensor q = random_heads(random);
  const Tensor k = random_heads(random);
  const Tensor v = random_heads(random);
  const std::vector<std::pair<std::string, Mask>> cases = {
      {"causal", masks::causal()},
      {"full", masks::full()},
      {"window(256)", masks::window(256)},
      {"9 documents, causal", masks::documents({700, 130, 45, 1021, 300, 512, 77, 411, 900}, masks::causal())},
      {"random order", random_order(random)},
      {"causal & dilated(8)", masks::causal() & masks::dilated(8)},
  };
  for (const auto& [name, mask] : cases) {
    // The kernel's median round stands against the probe's best one.
    std::vector<double> seconds;
    double peak = 0;
    for (int round = 0; round < rounds; ++round) {
      peak = std::max(peak, kernels::measure_fma_peak());
      const auto start = std::chrono::steady_clock::now();
      attention(q, k, v, mask);
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(seconds);
    const auto operations = static_cast<double>(4 * dim * Plan(mask, {length, length, 1, heads}).visible());
    fmt::print(R"({{"mask": "{}", "simd": "{}", "seconds": {:.5f}, "gflops": {:.1f}, "peak": {:.1f}}})"
               "\n",
               name, simd_target(), seconds[rounds / 2], operations / seconds[rounds / 2] / 1e9, peak);
  }
}

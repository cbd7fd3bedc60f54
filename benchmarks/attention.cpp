// Forward attention as a share of the machine's FMA peak. Prints one line of JSON for each mask.

#include "grille/ops/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "grille/core/random.h"
#include "grille/kernels/peak.h"
#include "grille/kernels/simd.h"
#include "grille/mask/masks.h"

namespace {

using namespace grille;

constexpr int64_t heads = 8;
constexpr int64_t length = 4096;
constexpr int64_t dim = 64;
constexpr int rounds = 15;

Heads heads_of(Tensor tensor) {
  return Heads::packed(tensor.floats().data(), 1, heads, length, dim);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Mask random_order(Random& random) {
  std::vector<int64_t> ranks(length);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (int64_t last = length - 1; last > 0; --last) std::swap(ranks[last], ranks[random.between(0, last)]);
  return masks::order(ranks);
}

}  // namespace

int main() {
  Random random(1);
  Tensor storage = Tensor::empty({4, heads, length, dim});
  for (float& value : storage.floats()) value = static_cast<float>(random.normal());
  AttentionProblem problem{.q = heads_of(storage.rows(0, 1)),
                           .k = heads_of(storage.rows(1, 2)),
                           .v = heads_of(storage.rows(2, 3)),
                           .out = heads_of(storage.rows(3, 4))};
  const std::vector<std::pair<std::string, Mask>> cases = {
      {"causal", masks::causal()},
      {"full", masks::full()},
      {"window(256)", masks::window(256)},
      {"9 documents, causal",
       masks::documents({700, 130, 45, 1021, 300, 512, 77, 411, 900}, masks::causal())},
      {"random order", random_order(random)},
      {"causal & dilated(8)", masks::causal() & masks::dilated(8)},
  };
  for (const auto& [name, mask] : cases) {
    std::vector<double> seconds;
    std::vector<double> peaks;
    double operations = 0;
    for (int round = 0; round < rounds; ++round) {
      peaks.push_back(measure_fma_peak());
      const auto start = std::chrono::steady_clock::now();
      const Plan plan(mask, {length, length, 1, heads});
      problem.plan = &plan;
      attention({&problem, 1});
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      operations = static_cast<double>(4 * dim * plan.visible());
    }
    fmt::print(R"({{"mask": "{}", "simd": "{}", "seconds": {:.5f}, "gflops": {:.1f}, "peak": {:.1f}}})"
               "\n",
               name, simd_target(), median(seconds), operations / median(seconds) / 1e9, median(peaks));
  }
}

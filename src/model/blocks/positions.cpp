#include "model/blocks/positions.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace grille {

std::vector<float> rope_frequencies(double theta, int64_t head_dim) {
  std::vector<float> frequencies;
  for (int64_t d = 0; d < head_dim; d += 2) {
    frequencies.push_back(
        1 / std::pow(static_cast<float>(theta), static_cast<float>(d) / static_cast<float>(head_dim)));
  }
  return frequencies;
}

// Press et al., 2022. Past a power of two, the other heads take every second slope of twice as many.
std::vector<float> alibi_slopes(int64_t heads) {
  const auto whole = static_cast<double>(std::bit_floor(static_cast<uint64_t>(heads)));
  std::vector<float> slopes(heads);
  for (int64_t head = 0; head < heads; ++head) {
    const auto number = static_cast<double>(head + 1);
    slopes[head] =
        static_cast<float>(std::exp2(-8 * (number <= whole ? number : number - whole - 0.5) / whole));
  }
  return slopes;
}

// Raffel et al., 2020: half of a side's buckets hold one distance each, and the rest widen up to the reach.
std::vector<int64_t> t5_buckets(bool bidirectional) {
  const int64_t side = bidirectional ? t5_bucket_count / 2 : t5_bucket_count;
  const auto exact = static_cast<double>(side) / 2;
  std::vector<int64_t> buckets;
  for (int64_t offset = -t5_reach; offset <= t5_reach; ++offset) {
    const auto distance =
        static_cast<double>(bidirectional ? std::abs(offset) : std::max<int64_t>(-offset, 0));
    const double bucket = distance < exact
                              ? distance
                              : exact + exact * std::log2(distance / exact) / std::log2(t5_reach / exact);
    buckets.push_back(std::min(static_cast<int64_t>(bucket), side - 1) +
                      (bidirectional && offset > 0 ? side : 0));
  }
  return buckets;
}

}  // namespace grille

#pragma once

#include <cstdint>
#include <vector>

/// The fixed numbers of ALiBi and of T5's relative bias.
namespace grille {

std::vector<float> alibi_slopes(int64_t heads);

constexpr int64_t t5_bucket_count = 32;
constexpr int64_t t5_reach = 128;
/// For each distance from -t5_reach to t5_reach.
std::vector<int64_t> t5_buckets(bool bidirectional);

}  // namespace grille

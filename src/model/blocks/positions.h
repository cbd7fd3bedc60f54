#pragma once

#include <cstdint>
#include <vector>

/// The fixed numbers of RoPE, ALiBi and T5's relative bias.
namespace grille {

/// theta^(-2d / head_dim) for each pair d.
std::vector<float> rope_frequencies(double theta, int64_t head_dim);

std::vector<float> alibi_slopes(int64_t heads);

constexpr int64_t t5_bucket_count = 32;
constexpr int64_t t5_reach = 128;
/// For each distance from -t5_reach to t5_reach.
std::vector<int64_t> t5_buckets(bool bidirectional);

}  // namespace grille

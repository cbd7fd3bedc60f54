#include "ops/reference.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "grille/kernels/simd.h"

namespace grille::testing {

Tensor random_tensor(Random& random, Shape shape, double deviation) {
  Tensor tensor = Tensor::empty(std::move(shape));
  for (float& value : tensor.floats()) value = static_cast<float>(deviation * random.normal());
  return tensor;
}

std::vector<double> reference_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                        const masks::Predicate& sees, double scale) {
  const int64_t heads = q.extent(1);
  const int64_t queries = q.extent(2);
  const int64_t keys = k.extent(2);
  const int64_t dim = q.extent(3);
  const int64_t value_dim = v.extent(3);
  std::vector<double> out(q.extent(0) * heads * queries * value_dim);
  for (int64_t row = 0; row < q.extent(0) * heads * queries; ++row) {
    const int64_t b = row / queries / heads;
    const int64_t h = row / queries % heads;
    const int64_t first_key = (b * k.extent(1) + h / (heads / k.extent(1))) * keys;
    const float* query = q.floats().data() + row * dim;
    std::vector<std::pair<double, int64_t>> scores;
    for (int64_t j = 0; j < keys; ++j) {
      if (!sees(b, h, row % queries + keys - queries, j)) continue;
      const float* key = k.floats().data() + (first_key + j) * dim;
      double dot = 0;
      for (int64_t d = 0; d < dim; ++d) dot += static_cast<double>(query[d]) * key[d];
      scores.emplace_back(scale * dot, j);
    }
    if (scores.empty()) continue;
    const double largest = std::ranges::max(scores).first;
    double total = 0;
    for (auto& [score, j] : scores) total += score = std::exp(score - largest);
    for (const auto& [weight, j] : scores) {
      const float* value = v.floats().data() + (first_key + j) * value_dim;
      for (int64_t d = 0; d < value_dim; ++d) out[row * value_dim + d] += weight / total * value[d];
    }
  }
  return out;
}

std::vector<double> reference_product(const kernels::Operand& left, const kernels::Operand& right) {
  const auto at = [](const kernels::Operand& x, int64_t row, int64_t column) -> double {
    return x.transposed ? x.stored.row(column)[row] : x.stored.row(row)[column];
  };
  std::vector<double> out(left.rows() * right.columns());
  for (int64_t index = 0; index < std::ssize(out); ++index) {
    for (int64_t k = 0; k < left.columns(); ++k)
      out[index] += at(left, index / right.columns(), k) * at(right, k, index % right.columns());
  }
  return out;
}

double largest_difference(std::span<const float> actual, std::span<const double> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double largest = 0;
  for (size_t index = 0; index < actual.size(); ++index) {
    if (std::isnan(actual[index]) != std::isnan(expected[index])) return INFINITY;
    largest = std::fmax(largest, std::abs(actual[index] - expected[index]));
  }
  return largest;
}

bool same_bits(std::span<const float> one, std::span<const float> other) {
  return std::ranges::equal(std::as_bytes(one), std::as_bytes(other));
}

void on_every_target(const std::function<void()>& test) {
  for (const std::string& target : simd_targets()) {
    SCOPED_TRACE(target);
    use_simd_target(target);
    EXPECT_EQ(simd_target(), target);
    test();
  }
  use_simd_target(simd_targets().front());
}

}  // namespace grille::testing

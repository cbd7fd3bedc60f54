#pragma once

#include <functional>
#include <span>
#include <vector>

#include "grille/core/random.h"
#include "grille/core/tensor.h"
#include "grille/mask/masks.h"
#include "offered/kernels/product.h"

namespace grille::testing {

Tensor random_tensor(Random& random, Shape shape, double deviation = 1);

inline Heads heads_view(Tensor tensor) {
  const Shape& shape = tensor.shape();
  return Heads::packed(tensor.floats().data(), shape[0], shape[1], shape[2], shape[3]);
}

/// Attention by its definition, in float64. The last query sits at the last key.
std::vector<double> reference_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                        const masks::Predicate& sees, double scale);

std::vector<double> reference_product(const kernels::Operand& left, const kernels::Operand& right);

/// Infinite if one side is NaN where the other is not.
double largest_difference(std::span<const float> actual, std::span<const double> expected);

bool same_bits(std::span<const float> one, std::span<const float> other);

/// Runs `test` on each SIMD target that this machine has.
void on_every_target(const std::function<void()>& test);

}  // namespace grille::testing

#pragma once

#include <span>

#include "grille/core/view.h"
#include "grille/kernels/activation.h"

/// Kernels that treat each row on its own, on the calling thread.
namespace grille::kernels {

struct NormWeights {
  const float* gain = nullptr;
  const float* bias = nullptr;  // may be null
  float epsilon = 0;
  bool centre = false;  // LayerNorm rather than RMSNorm
};

/// `out` may be `in`.
void normalize(ConstMatrix in, const NormWeights& weights, Matrix out);

struct NormGradients {
  ConstMatrix out;
  Matrix in;  // it may be `out`
  bool adds_to_in = false;
  float* gain = nullptr;  // added to
};

void normalize_backward(ConstMatrix in, const NormWeights& weights, const NormGradients& d);

/// out = activation(x), times `gate` unless its data is null. `out` may be `x`.
void activate(Activation activation, ConstMatrix x, ConstMatrix gate, Matrix out);
/// Replaces `x` and `gate` with their gradients.
void activate_backward(Activation activation, Matrix x, Matrix gate, ConstMatrix d_out);

/// RoPE: rotates each pair (x[d], x[d + dim / 2]) of each head. A row of `angles` is dim / 2 cosines, then
/// the sines.
void rotate(Matrix heads, ConstMatrix angles, bool backward);

float dot(std::span<const float> left, std::span<const float> right);

/// log(sum(exp(values))).
double log_sum_exp(std::span<const float> values);

}  // namespace grille::kernels

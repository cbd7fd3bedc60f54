#pragma once

#include <cstdint>
#include <span>

/// Kernels of the loss, of dropout and of the optimiser, on the calling thread.
namespace grille::kernels {

/// logits = factor * exp(logits - normaliser)
void scaled_softmax(std::span<float> logits, double normaliser, float factor);

/// values = cap * tanh(values / cap)
void soft_cap(std::span<float> values, float cap);

/// The index of the first of the largest.
int64_t index_of_largest(std::span<const float> values);

/// Zeroes the values whose draw is below `drop_below`, and scales the others. The draws depend on `stream`
/// and the index alone.
void drop_out(std::span<float> values, uint64_t stream, uint32_t drop_below, float keep_scale);

/// to += factor * from
void add_scaled(std::span<float> to, const float* from, float factor = 1);

double sum_of_squares(std::span<const float> values);

struct AdamStep {
  float gradient_scale = 1;
  float new_mean = 0;    // 1 - beta1
  float new_square = 0;  // 1 - beta2
  float keep = 1;        // 1 - lr * weight decay
  float step_size = 0;   // lr / (1 - beta1^t)
  float unbias = 1;      // 1 / sqrt(1 - beta2^t)
  float epsilon = 0;
};

struct AdamState {
  std::span<float> values;
  float* gradients = nullptr;  // zeroed afterwards
  float* means = nullptr;
  float* squares = nullptr;
};

void adam_update(const AdamState& state, const AdamStep& step);

}  // namespace grille::kernels

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "grille/kernels/precision.h"

namespace grille {

class PackedWeights;

/// Frozen weights, packed once for the product kernel. For f32 they keep their stored type.
class Linear {
 public:
  struct Part {
    Tensor weight;            // [outputs, inputs]
    Tensor bias;              // [outputs], or undefined
    bool transposed = false;  // the weight is [inputs, outputs]
    int64_t first = 0;        // with `count`: take only these outputs
    std::optional<int64_t> count;
  };

  Linear() = default;
  /// The parts' outputs lie side by side, so that one product serves them all.
  explicit Linear(std::span<const Part> parts);
  Linear(std::span<const Part> parts, Precision precision);
  explicit Linear(const Part& part) : Linear({&part, 1}) {}

  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }

  /// out = in W^T + bias. A row's bits depend neither on the other rows nor on the number of threads.
  void apply(ConstMatrix in, Matrix out) const { run(in, std::array{Output{this, out}}, false); }
  /// out += in W^T + bias.
  void add(ConstMatrix in, Matrix out) const { run(in, std::array{Output{this, out}}, true); }

  struct Output {
    const Linear* linear;
    Matrix out;
  };
  /// `apply` for several, as one product: the input is rounded once, and the threads wait once.
  static void apply_all(ConstMatrix in, std::span<const Output> outputs) { run(in, outputs, false); }

  /// The same weights, shared, with another bias.
  Linear with_bias(std::span<const float> bias) const;

  /// Adds the weights of one output to `out`, which makes this an embedding table.
  void add_row(int64_t output, std::span<float> out) const;

 private:
  static void run(ConstMatrix in, std::span<const Output> outputs, bool add_to_out);

  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  std::shared_ptr<const PackedWeights> packed_;
  Tensor bias_;
  Precision precision_ = Precision::f32;
};

}  // namespace grille

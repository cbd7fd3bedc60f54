#pragma once

#include <array>
#include <memory>

#include "grille/ops/projection.h"

namespace grille {

/// x W^T + bias. It either learns or is packed.
class Dense {
 public:
  virtual ~Dense() = default;

  virtual int64_t inputs() const = 0;
  virtual int64_t outputs() const = 0;
  /// Those that may learn; any may be null.
  virtual std::array<Weight, 4> weights() const { return {}; }
  /// Null if it learns.
  virtual const Linear* packed() const { return nullptr; }
  /// The same matrix, shared, with this bias.
  virtual std::shared_ptr<const Dense> with_bias(const Weight& bias) const = 0;
  /// Adds `scale` times the weights of one output, which makes this an embedding table.
  virtual void add_row(int64_t output, float scale, std::span<float> out) const = 0;

  /// out = start + in W^T + bias, where `start` may be null or `out`. It returns what `backward` needs.
  virtual Buffer forward(Tape& tape, ConstMatrix in, ConstMatrix start, Matrix out) const = 0;

  struct Gradients {
    ConstMatrix out;
    Matrix in;  // null if it is not wanted
    bool adds_to_in = false;
  };
  /// Adds to the weights' gradients. It asks for `in` only if it needs it.
  virtual void backward(Tape& tape, const std::function<ConstMatrix()>& in, const Buffer& saved,
                        const Gradients& d) const = 0;
};

using DensePtr = std::shared_ptr<const Dense>;

/// Matrices as a checkpoint holds them. The fields mean what `Projection`'s do. A weight that is frozen may
/// be of any type.
struct DenseWeights {
  Weight weight;
  Weight bias;
  bool transposed = false;
  std::vector<Projection::Range> ranges;
  Weight lora_a;
  Weight lora_b;
  float lora_scale = 1;
  Precision precision = Precision::f32;  // of its products; int8 only if it is packed
};

DensePtr learning_dense(DenseWeights weights);
DensePtr packed_dense(Linear linear);
Linear pack(const DenseWeights& weights);

// As in projection.h.
Value project(Tape& tape, const Value& in, const DensePtr& dense, const Value& residual = {});
/// `project` for each, which if they are packed is one product.
std::vector<Value> project_all(Tape& tape, const Value& in, std::span<const DensePtr> denses);
void add_embeddings(Tape& tape, const Value& x, const Dense& table, std::vector<int64_t> rows,
                    float scale = 1);
/// A `softcap` other than 0 bends each logit x to softcap * tanh(x / softcap).
Losses cross_entropy(Tape& tape, const Value& states, const Dense& head, std::span<const int32_t> targets,
                     float weight, float softcap);
/// The loss of each output against a target of its own: the binary cross-entropy for 0 or 1, or the squared
/// error for an f32's bits.
Losses output_losses(Tape& tape, const Value& states, const Dense& head, std::span<const int32_t> targets,
                     float weight, bool is_squared_error);

}  // namespace grille

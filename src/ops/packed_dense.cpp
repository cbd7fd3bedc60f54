#include "offered/ops/dense.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

class PackedDense final : public Dense {
 public:
  explicit PackedDense(Linear linear) : linear_(std::move(linear)) {}

  int64_t inputs() const override { return linear_.inputs(); }
  int64_t outputs() const override { return linear_.outputs(); }
  const Linear* packed() const override { return &linear_; }
  DensePtr with_bias(const Weight& bias) const override {
    return packed_dense(linear_.with_bias(bias->value.floats()));
  }

  void add_row(int64_t output, float scale, std::span<float> out) const override {
    std::vector<float> row(out.size());
    linear_.add_row(output, row);
    kernels::add_scaled(out, row.data(), scale);
  }

  Buffer forward(Tape& /*tape*/, ConstMatrix in, ConstMatrix start, Matrix out) const override {
    if (start.data != nullptr && start.data != out.data) copy_rows(out, start);
    start.data == nullptr ? linear_.apply(in, out) : linear_.add(in, out);
    return {};
  }

  void backward(Tape&, const std::function<ConstMatrix()>&, const Buffer&, const Gradients&) const override {
    fail("projection: packed weights have no backward pass.");
  }

 private:
  Linear linear_;
};

}  // namespace

DensePtr packed_dense(Linear linear) {
  return std::make_shared<PackedDense>(std::move(linear));
}

Linear pack(const DenseWeights& weights) {
  if (weights.lora_a) fail("projection: merge LoRA into the weights before freezing them.");
  const Linear::Part whole{weights.weight->value, weights.bias ? weights.bias->value : Tensor(),
                           weights.transposed};
  std::vector<Linear::Part> parts;
  parts.reserve(weights.ranges.size());
  for (const auto& [first, count] : weights.ranges)
    parts.push_back({whole.weight, whole.bias, whole.transposed, first, count});
  return {parts.empty() ? std::span(&whole, 1) : parts, weights.precision};
}

}  // namespace grille

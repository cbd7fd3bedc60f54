#include "offered/kernels/bf16.h"
#include "offered/ops/dense.h"
#include "offered/ops/row_blocks.h"

namespace grille {
namespace {

/// A weight of [outputs, inputs], or of the transpose, with what it multiplies.
struct Factor {
  Parameter& weight;
  bool transposed = false;
  Projection::Range range;
  Precision precision = Precision::f32;
  float scale = 1;

  void product(const kernels::ProductJob& job) const {
    precision == Precision::bf16 ? kernels::product_bf16(job) : kernels::product(job);
  }

  kernels::Operand operand() const {
    const Tensor& own = weight.value;
    const ConstMatrix all{reinterpret_cast<const float*>(own.bytes().data()), own.extent(0), own.extent(1),
                          own.extent(1)};
    return kernels::Operand{all, transposed, own.dtype()}.slice_rows(range.first, range.count);
  }

  void forward(ConstMatrix in, Matrix out, ConstMatrix start, const float* bias = nullptr) const {
    product({{in}, operand().flipped(), out, start, bias, scale});
  }

  /// `d_in` is null if it is not wanted.
  void backward(ConstMatrix in, ConstMatrix d_out, Matrix d_in, bool adds) const {
    if (d_in.data != nullptr) product({{d_out}, operand(), d_in, adds ? d_in : Matrix(), nullptr, scale});
    if (!weight.learns()) return;
    const Matrix all = matrix_of(weight.gradient);
    const Matrix own =
        transposed ? all.slice_columns(range.first, range.count) : all.slice_rows(range.first, range.count);
    product({{transposed ? in : d_out, true}, {transposed ? d_out : in}, own, own, nullptr, scale});
  }
};

class LearningDense final : public Dense {
 public:
  explicit LearningDense(DenseWeights weights) : own_(std::move(weights)) {
    if (own_.ranges.empty()) own_.ranges = {{0, own_.weight->value.extent(own_.transposed ? 1 : 0)}};
    for (const Projection::Range& range : own_.ranges) outputs_ += range.count;
  }

  int64_t inputs() const override { return own_.weight->value.extent(own_.transposed ? 0 : 1); }
  int64_t outputs() const override { return outputs_; }
  std::array<Weight, 4> weights() const override {
    return {own_.weight, own_.bias, own_.lora_a, own_.lora_b};
  }

  DensePtr with_bias(const Weight& bias) const override {
    DenseWeights biased = own_;
    biased.bias = bias;
    return learning_dense(std::move(biased));
  }

  void add_row(int64_t output, float scale, std::span<float> out) const override {
    const Tensor& table = own_.weight->value;
    if (table.dtype() == DType::f32)
      return kernels::add_scaled(out, &table.floats()[output * out.size()], scale);
    kernels::add_scaled(out, table.rows(output, output + 1).to_f32().floats().data(), scale);
  }

  /// It saves LoRA's x A^T.
  Buffer forward(Tape& tape, ConstMatrix in, ConstMatrix start, Matrix out) const override {
    Buffer low = own_.lora_a ? tape.buffer(in.rows, own_.lora_a->value.extent(0)) : Buffer();
    if (low) lora_down().forward(in, low.view, {});
    int64_t column = 0;
    for (const Projection::Range& range : own_.ranges) {
      const Matrix part = out.slice_columns(column, range.count);
      base(range).forward(in, part, start.data == nullptr ? start : start.slice_columns(column, range.count),
                          own_.bias ? own_.bias->value.floats().data() + range.first : nullptr);
      if (low) lora_up(range).forward(low.view, part, part);
      column += range.count;
    }
    return low;
  }

  void backward(Tape& tape, const std::function<ConstMatrix()>& input, const Buffer& low,
                const Gradients& d) const override {
    const Buffer d_low = low ? tape.buffer(low.view.rows, low.view.columns) : Buffer();
    const ConstMatrix in = low || own_.weight->learns() ? input() : ConstMatrix();
    int64_t column = 0;
    for (const Projection::Range& range : own_.ranges) {
      const ConstMatrix part = d.out.slice_columns(column, range.count);
      base(range).backward(in, part, d.in, d.adds_to_in || column > 0);
      if (own_.bias && own_.bias->learns())
        add_column_sums(part, own_.bias->gradient.floats().data() + range.first);
      if (low) lora_up(range).backward(low.view, part, d_low.view, column > 0);
      column += range.count;
    }
    if (low) lora_down().backward(in, d_low.view, d.in, true);
  }

 private:
  Factor base(Projection::Range range) const {
    return {*own_.weight, own_.transposed, range, own_.precision};
  }
  Factor lora_down() const {
    return {*own_.lora_a, false, {0, own_.lora_a->value.extent(0)}, own_.precision};
  }
  Factor lora_up(Projection::Range range) const {
    return {*own_.lora_b, false, range, own_.precision, own_.lora_scale};
  }

  DenseWeights own_;
  int64_t outputs_ = 0;
};

}  // namespace

DensePtr learning_dense(DenseWeights weights) {
  return std::make_shared<LearningDense>(std::move(weights));
}

}  // namespace grille

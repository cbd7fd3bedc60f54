#include "grille/ops/linear.h"

#include <algorithm>

#include "offered/core/fail.h"
#include "offered/core/numbers.h"
#include "offered/kernels/linear.h"
#include "ops/packed_weights.h"

namespace grille {

Linear::Linear(std::span<const Part> parts) : Linear(parts, Precision::f32) {}

Linear::Linear(std::span<const Part> parts, Precision precision) : precision_(precision) {
  if (parts.empty()) fail("linear: there are no weights.");
  const bool mixed = std::ranges::any_of(
      parts, [&](const Part& part) { return part.weight.dtype() != parts[0].weight.dtype(); });
  const DType dtype = mixed ? DType::f32 : parts[0].weight.dtype();
  const int64_t size = size_of(dtype);

  std::vector<Tensor> weights;
  std::vector<StoredRow> sources;
  std::vector<float> bias;
  for (const Part& part : parts) {
    if (part.weight.rank() != 2 || part.weight.size() == 0) {
      fail("linear: a weight is {}, which is no matrix.", to_string(part.weight.shape()));
    }
    const int64_t outputs = part.weight.extent(part.transposed ? 1 : 0);
    const int64_t inputs = part.weight.extent(part.transposed ? 0 : 1);
    if (inputs_ != 0 && inputs != inputs_)
      fail("linear: one part has {} inputs but another has {}.", inputs_, inputs);
    inputs_ = inputs;
    const std::byte* data = weights.emplace_back(mixed ? part.weight.to_f32() : part.weight).bytes().data();
    const int64_t first = part.first;
    const int64_t taken = part.count.value_or(outputs - first);
    if (first < 0 || taken < 1 || taken > outputs - first)
      fail("linear: {} outputs have no {} from {} on.", outputs, taken, first);
    for (int64_t output = first; output < first + taken; ++output) {
      sources.push_back(part.transposed ? StoredRow{data + output * size, outputs * size}
                                        : StoredRow{data + output * inputs * size, size});
    }
    if (part.bias.defined()) {
      if (part.bias.shape() != Shape{outputs}) {
        fail("linear: the bias is {} but there are {} outputs.", to_string(part.bias.shape()), outputs);
      }
      bias.resize(sources.size());
      widen(part.bias.dtype(), part.bias.rows(first, first + taken).bytes().data(),
            std::span(bias).last(taken));
    }
  }

  outputs_ = std::ssize(sources);
  packed_ = precision == Precision::int8   ? pack_for_int8(sources, inputs_, dtype)
            : precision == Precision::bf16 ? pack_for_bf16(sources, inputs_, dtype)
                                           : pack_for_f32(std::move(sources), inputs_, dtype);
  if (bias.empty()) return;
  bias.resize(outputs_);
  *this = with_bias(bias);
}

void Linear::run(ConstMatrix in, std::span<const Output> outputs, bool add_to_out) {
  for (const auto& [own, out] : outputs) {
    if (own->inputs_ == 0 || in.columns != own->inputs_ || out.columns != own->outputs_ ||
        in.rows != out.rows) {
      fail("linear: the weights map {} inputs to {} outputs, but in is [{}, {}] and out is [{}, {}].",
           own->inputs_, own->outputs_, in.rows, in.columns, out.rows, out.columns);
    }
    if (own->precision_ != outputs[0].linear->precision_)
      fail("linear: one product cannot have two precisions.");
  }
  if (in.rows == 0 || outputs.empty()) return;
  const Tensor rounded = outputs[0].linear->packed_->round_input(in);
  std::vector<Tasks> tasks;
  tasks.reserve(outputs.size());
  for (const auto& [own, out] : outputs)
    tasks.push_back(own->packed_->multiply({in, rounded, own->bias_.floats().data(), out, add_to_out}));
  run_together(tasks);
}

Linear Linear::with_bias(std::span<const float> bias) const {
  if (std::ssize(bias) != outputs_)
    fail("linear: there are {} biases for {} outputs.", bias.size(), outputs_);
  Linear biased = *this;
  biased.bias_ = Tensor::zeros({round_up(outputs_, kernels::panel_width)});
  std::ranges::copy(bias, biased.bias_.floats().begin());
  return biased;
}

void Linear::add_row(int64_t output, std::span<float> out) const {
  if (output < 0 || output >= outputs_ || std::ssize(out) != inputs_) {
    fail("linear: there is no row {} of {} numbers in weights of [{}, {}].", output, out.size(), outputs_,
         inputs_);
  }
  std::vector<float> row(inputs_);
  packed_->read_row(output, row);
  std::ranges::transform(out, row, out.begin(), std::plus());
}

}  // namespace grille

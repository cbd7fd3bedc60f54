#include "grille/ops/linear.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/numbers.h"
#include "grille/core/threads.h"
#include "kernels/linear.h"

namespace grille {
namespace {

/// Where one output's weights lie in a checkpoint.
struct Source {
  const std::byte* first = nullptr;
  int64_t step = 0;  // bytes from one input's weight to the next
};

template <int64_t size>
void pack_strip(std::span<const Source> sources, int64_t inputs, std::byte* strip) {
  for (int64_t input = 0; input < inputs; ++input) {
    for (const Source& source : sources) {
      std::memcpy(strip, source.first + input * source.step, size);
      strip += size;
    }
  }
}

/// Only large tensors get huge pages, so smaller ones share a large one. That makes decoding a tenth faster.
Tensor on_huge_pages(Shape shape, DType dtype) {
  constexpr int64_t block_bytes = int64_t{32} << 20;
  const int64_t bytes = round_up(element_count(shape) * size_of(dtype), 64);
  if (bytes < block_bytes / 512 || bytes >= block_bytes / 8) return Tensor::empty(std::move(shape), dtype);
  thread_local std::weak_ptr<Tensor> open;
  thread_local int64_t used = 0;
  std::shared_ptr<Tensor> block = open.lock();
  if (!block || used + bytes > block_bytes) {
    open = block = std::make_shared<Tensor>(Tensor::empty({block_bytes / 4}));
    used = 0;
  }
  return Tensor::borrow(std::move(shape), dtype, &block->bytes()[std::exchange(used, used + bytes)], block);
}

}  // namespace

Linear::Linear(std::span<const Part> parts) {
  if (parts.empty()) fail("linear: there are no weights.");
  const bool mixed = std::ranges::any_of(
      parts, [&](const Part& part) { return part.weight.dtype() != parts[0].weight.dtype(); });
  const DType dtype = mixed ? DType::f32 : parts[0].weight.dtype();
  const int64_t size = size_of(dtype);

  std::vector<Tensor> weights;
  std::vector<Source> sources;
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
      sources.push_back(part.transposed ? Source{data + output * size, outputs * size}
                                        : Source{data + output * inputs * size, size});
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
  const int64_t padded = round_up(outputs_, kernels::panel_width);
  static constexpr std::array<std::byte, 4> zero{};
  sources.resize(padded, {zero.data(), 0});
  if (!bias.empty()) {
    bias.resize(padded);
    bias_ = Tensor::from({padded}, bias);
  }
  const int64_t strip_width = kernels::best_strip_width(dtype);
  packed_ = on_huge_pages({padded / strip_width, inputs_, strip_width}, dtype);
  parallel_ranges(padded / strip_width, kernels::panel_width / strip_width, [&](int64_t begin, int64_t end) {
    for (int64_t strip = begin; strip < end; ++strip) {
      (size == 4 ? pack_strip<4>
                 : pack_strip<2>)(std::span(sources).subspan(strip * strip_width, strip_width), inputs_,
                                  &packed_.bytes()[strip * inputs_ * strip_width * size]);
    }
  });
}

void Linear::run(ConstMatrix in, Matrix out, bool add_to_out) const {
  if (inputs_ == 0 || in.columns != inputs_ || out.columns != outputs_ || in.rows != out.rows) {
    fail("linear: the weights map {} inputs to {} outputs, but in is [{}, {}] and out is [{}, {}].", inputs_,
         outputs_, in.rows, in.columns, out.rows, out.columns);
  }
  kernels::linear({.in = in,
                   .weights = packed_.bytes().data(),
                   .strip_width = packed_.extent(2),
                   .dtype = packed_.dtype(),
                   .bias = bias_.floats().data(),
                   .out = out,
                   .add_to_out = add_to_out});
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
  const int64_t size = size_of(packed_.dtype());
  const int64_t strip_width = packed_.extent(2);
  const std::byte* first =
      &packed_.bytes()[(output / strip_width * inputs_ * strip_width + output % strip_width) * size];
  const Source source{first, strip_width * size};
  std::vector<std::byte> stored(inputs_ * size);
  (size == 4 ? pack_strip<4> : pack_strip<2>)({&source, 1}, inputs_, stored.data());
  std::vector<float> row(inputs_);
  widen(packed_.dtype(), stored.data(), row);
  std::ranges::transform(out, row, out.begin(), std::plus());
}

}  // namespace grille

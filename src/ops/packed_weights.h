#pragma once

#include <memory>
#include <span>

#include "grille/core/tensor.h"
#include "grille/core/view.h"
#include "offered/core/tasks.h"

namespace grille {

/// A frozen matrix, laid out for the kernel of one precision.
class PackedWeights {
 public:
  virtual ~PackedWeights() = default;

  /// The input as this precision's kernel reads it, if that is not as it is.
  virtual Tensor round_input(ConstMatrix /*in*/) const { return {}; }

  struct Product {
    ConstMatrix in;  // of one row or more
    const Tensor& rounded_in;
    const float* bias;  // it may be null, and is padded to a multiple of `kernels::panel_width`
    Matrix out;
    bool adds_to_out;
  };
  /// out (+)= in W^T + bias. A row's bits depend neither on the other rows nor on the number of threads.
  virtual Tasks multiply(const Product& job) const = 0;
  virtual void read_row(int64_t output, std::span<float> out) const = 0;
};

/// Where one output's weights lie in a checkpoint.
struct StoredRow {
  const std::byte* first = nullptr;
  int64_t step = 0;  // bytes from one input's weight to the next

  void read(DType dtype, std::span<float> out) const;
};

/// Only large tensors get huge pages, so smaller ones share a large one. That makes decoding a tenth faster.
Tensor on_huge_pages(Shape shape, DType dtype);

/// For products in f32. The weights keep their stored type.
std::shared_ptr<const PackedWeights> pack_for_f32(std::vector<StoredRow> rows, int64_t inputs, DType dtype);
std::shared_ptr<const PackedWeights> pack_for_bf16(std::span<const StoredRow> rows, int64_t inputs,
                                                   DType dtype);
std::shared_ptr<const PackedWeights> pack_for_int8(std::span<const StoredRow> rows, int64_t inputs,
                                                   DType dtype);

}  // namespace grille

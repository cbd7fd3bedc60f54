#pragma once

#include <string>
#include <string_view>

#include "grille/io/checkpoint.h"
#include "grille/ops/linear.h"
#include "grille/ops/rowwise.h"

namespace grille {

/// Hands out a checkpoint's tensors, each checked against the shape that the config implies.
class WeightReader {
 public:
  WeightReader(io::Weights weights, std::string source)
      : weights_(std::move(weights)), source_(std::move(source)) {}

  bool has(const std::string& name) const;
  Tensor take(const std::string& name, const Shape& shape);

  /// `module`.weight as [outputs, inputs], and `module`.bias if `biased`.
  Linear::Part linear(const std::string& module, int64_t outputs, int64_t inputs, bool biased = false);
  /// `module`.weight, and for a LayerNorm `module`.bias.
  Norm norm(const std::string& module, NormKind kind, int64_t width, double epsilon);

  /// The embedding table and the head. A head that the file holds is used even when `tied`, as transformers
  /// does.
  std::pair<Linear, Linear> embedding_and_head(const std::string& embedding, const std::string& head,
                                               const Shape& shape, bool tied);

  /// Drops buffers that hold nothing learned.
  void pass_over(std::string_view suffix);
  /// Throws if a tensor was never taken: the file would then describe another model than the config.
  void finish() const;

 private:
  io::Weights weights_;
  std::string source_;
};

}  // namespace grille

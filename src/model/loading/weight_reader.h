#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grille/io/checkpoint.h"
#include "offered/model/trainable.h"
#include "offered/ops/dense.h"

namespace grille {

/// The values that a new tensor starts from.
struct Start {
  double mean = 0;
  double deviation = 0;   // in units of `Training::init_std`
  bool is_extra = false;  // no pretrained model need have it, and it learns under LoRA too
};

/// Whether both tensors are there, with the same contents.
bool are_twins(const io::TensorMap& tensors, const std::string& one, const std::string& other);

/// Hands out a checkpoint's tensors, each checked against the shape that the config implies. For training
/// they are copies, in f32 but for the matrices that LoRA freezes, and those that are missing may be made.
class WeightReader {
 public:
  WeightReader(io::Weights weights, std::string source, std::optional<Training> training = std::nullopt)
      : weights_(std::move(weights)), source_(std::move(source)), training_(std::move(training)) {}

  bool has(const std::string& name) const;
  bool is_for_training() const { return training_.has_value(); }
  bool are_twins(const std::string& one, const std::string& other) const {
    return grille::are_twins(weights_.tensors, one, other);
  }

  /// In f32, and independent of the files.
  Weight small(const std::string& name, const Shape& shape, const Start& start);

  struct Module {
    std::string name;
    int64_t outputs = 0;
    int64_t inputs = 0;
    bool biased = false;
    bool transposed = false;
    Start start{.deviation = 1};
    bool adaptable = false;
    Precision precision = Precision::f32;
  };
  /// For inference it is packed. A module may be taken several times, with other `ranges`.
  DensePtr dense(const Module& module, std::vector<Projection::Range> ranges = {});

  /// Drops tensors whose names end so.
  void pass_over(std::string_view suffix);
  void drop(const std::string& name) { weights_.tensors.erase(name); }
  void rename(const std::string& from, const std::string& to);
  /// Throws if a tensor was never taken: the file would then describe another model than the config.
  void finish() const;

  /// In the order in which they were taken.
  const std::vector<Weight>& all() const { return all_; }
  const std::vector<Weight>& learning() const { return learning_; }

 private:
  Weight take(const std::string& name, const Shape& shape, const Start& start);
  bool learns(const Start& start) const { return training_ && (!training_->lora || start.is_extra); }
  Tensor find(const std::string& name, const Shape& shape, const Start& start);
  void adapt(const Module& module, DenseWeights& dense);

  io::Weights weights_;
  std::string source_;
  std::optional<Training> training_;
  std::map<std::string, Weight> taken_;
  std::vector<Weight> all_;
  std::vector<Weight> learning_;
};

}  // namespace grille

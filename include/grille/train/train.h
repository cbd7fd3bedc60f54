#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "grille/core/observer.h"
#include "grille/train/recipe.h"

namespace grille::train {

/// The processes of a data-parallel run. All make the same calls in the same order, one at a time but not
/// always from the same thread.
class Ranks {
 public:
  virtual ~Ranks() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  /// From rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
};

struct Options {
  std::filesystem::path out;
  bool resume = false;
  /// Asked before each step. Once it says yes, on any rank, the run saves and returns.
  std::function<bool()> should_stop;
  Ranks* ranks = nullptr;  // null for one process
};

struct Validation {
  int64_t step = 0;
  double loss = 0;
  double accuracy = 0;
};

struct Result {
  int64_t step = 0;  // the steps done
  int64_t steps = 0;
  std::optional<double> loss;  // of the last step
  int64_t tokens = 0;
  double seconds = 0;  // in steps; validation and saving are left out
  int64_t parameters = 0;
  int64_t learning_parameters = 0;
  bool predicts_tokens = true;
  std::optional<Validation> last;
  std::optional<Validation> best;
  int64_t model_step = 0;    // that the folder's model is from
  bool has_accuracy = true;  // a regression has none

  bool finished() const { return step >= steps; }
  double tokens_per_second() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

/// Trains the recipe's model into the folder `options.out`. Only rank 0 touches it.
Result run(const Recipe& recipe, const Options& options, const Observer& observer = {});

}  // namespace grille::train

#pragma once

#include <functional>

#include "grille/core/error.h"
#include "grille/model/model.h"
#include "grille/train/recipe.h"

/// What a study needs of a run, besides `train::run`.
namespace grille::train {

struct Example {
  Sequence sequence;
  std::vector<int32_t> targets;   // for each state that the sequence gives
  std::vector<Token> remembered;  // the tokens before it, which run first to fill its memory
};

/// Examples as a model takes them.
struct ExampleBatch {
  /// Moves their sequences.
  explicit ExampleBatch(std::span<Example> examples);
  ExampleBatch(const ExampleBatch&) = delete;

  std::vector<Sequence> earlier;  // to be run first, which fills the memories
  std::vector<Sequence> sequences;
  std::vector<int32_t> targets;
  std::vector<Memory> memories;
};

/// A folder holds another run than the one that is asked for, or only part of one.
class CannotResume : public Error {
 public:
  using Error::Error;
};

/// The loss or the gradient is no longer finite.
class Diverged : public Error {
 public:
  Diverged(const Message& message, std::string own_cause) : Error(message), cause(std::move(own_cause)) {}
  std::string cause;  // without the advice
};

inline constexpr const char* run_file = "run.json";
inline constexpr const char* checkpoint_file = "checkpoint.safetensors";
inline constexpr const char* metrics_file = "metrics.jsonl";

/// Gets the index and the examples of each batch, for as long as it returns true.
using VisitBatch = std::function<bool(int64_t, std::vector<Example>)>;

/// A recipe's model and data, checked against each other, before any training.
struct PreparedRun {
  ModelConfig model;
  int64_t parameters = 0;
  std::string corpus_key;
  bool has_validation = false;
  std::function<void(const VisitBatch&)> for_each_valid;  // without validation data, on the training data
};

/// `has_linear_head` keeps an encoder from getting the head that its family has in transformers.
PreparedRun prepare_run(const Recipe& recipe, const Observer& observer, bool has_linear_head = false);

/// Throws CannotResume unless the run in `folder` began with a recipe that means the same, on the same data.
void check_same_run(const std::filesystem::path& folder, const Recipe& recipe, const Observer& observer);

/// Whether the run there has diverged since it last saved.
bool has_diverged(const std::filesystem::path& folder);

}  // namespace grille::train

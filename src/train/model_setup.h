#pragma once

#include <memory>
#include <optional>

#include "model/trainable.h"
#include "train/objective.h"

namespace grille::train {

/// All that a recipe names, made ready and checked against each other.
struct Setup {
  /// Some stored runs named a file's label 1.0 or 01 plainly 1, and that went into their identity.
  enum class Numerals { spelled, plain };
  Setup(const Recipe& recipe, const Observer& observer, Numerals numerals = Numerals::spelled);

  int64_t steps(const Recipe& recipe) const;

  enum class Part { training, validation };
  Batches batches(const Recipe& recipe, Part part) const;
  /// Calls `visit(index, examples)` on the validation batches while it returns true. Without validation data,
  /// they come from the training data.
  void for_each_valid(const Recipe& recipe,
                      const std::function<bool(int64_t, std::vector<Example>)>& visit) const;

  /// The weights that the optimiser moves.
  std::vector<Weight> learning(const Recipe& recipe) const;
  /// What a resumed run, or another rank, must share with this one.
  nlohmann::json identity(const Recipe& recipe) const;
  /// What a checkpoint must hold for `resume`, which goes on as the run began, in whatever version.
  nlohmann::json state() const;
  void resume(const nlohmann::json& stored);

  std::unique_ptr<Objective> objective;
  TokenizerFiles tokenizer_files;
  std::optional<Tokenizer> tokenizer;
  std::optional<Corpus> train;
  std::optional<Corpus> valid;
  int64_t length = 0;
  std::optional<TrainableModel> model;

 private:
  void read_pads();
};

}  // namespace grille::train

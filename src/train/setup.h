#pragma once

#include <memory>
#include <optional>

#include "offered/model/trainable.h"
#include "train/objectives/objective.h"

namespace grille::train {

/// All that a recipe names, made ready and checked against each other.
struct Setup {
  /// Some stored runs named a file's label 1.0 or 01 plainly 1, and that went into their identity.
  enum class Numerals { spelled, plain };
  Setup(const Recipe& given, const Observer& observer, Numerals numerals = Numerals::spelled);
  Setup(const Setup&) = delete;

  int64_t steps() const;

  enum class Part { training, validation };
  Batches batches(Part part) const;
  /// Without validation data, the batches come from the training data.
  void for_each_valid(const VisitBatch& visit) const;

  /// The weights that the optimiser moves.
  std::vector<Weight> learning() const;
  /// What a resumed run, or another rank, must share with this one.
  nlohmann::json identity() const;
  /// What a checkpoint must hold for `resume`, which goes on as the run began, in whatever version.
  nlohmann::json state() const;
  void resume(const nlohmann::json& stored);

  FullRecipe recipe;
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

/// Throws CannotResume unless the run in `folder` began with a recipe that means what `setup`'s does, on the
/// same data. With `rate_may_change`, the learning rate, its warm-up and the clipping are not compared.
void check_same_run(const std::filesystem::path& folder, const Setup& setup, bool rate_may_change = false);

}  // namespace grille::train

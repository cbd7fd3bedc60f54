#pragma once

#include <memory>
#include <optional>

#include "offered/io/message.h"
#include "offered/model/trainable.h"
#include "train/objectives/objective.h"

namespace grille::train {

/// All that a recipe names, made ready and checked against each other.
struct Setup {
  /// How stored runs may differ from new ones. Both went into their identity.
  struct Past {
    bool has_plain_numerals = false;  // it named a file's label 1.0 or 01 plainly 1
    bool has_linear_head = false;     // on an encoder too, in place of its family's
  };
  Setup(const Recipe& given, const Observer& observer, Past past);
  Setup(const Recipe& given, const Observer& observer) : Setup(given, observer, {false, false}) {}
  Setup(const Setup&) = delete;

  int64_t steps() const;

  enum class Part { training, validation };
  Batches batches(Part part, bool in_order = false) const;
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
  Past past;
  int64_t length = 0;
  std::optional<TrainableModel> model;

 private:
  void read_pads();
  void fit_to_answers(Blueprint& blueprint);
};

/// Runs `action` on an observer. What that reports names the readers' options as keys of the recipe.
template <class Action>
auto with_recipe_keys(const Observer& observer, Action action) {
  Observer own = observer;
  own.spelling =
      io::as_keys_of("data", "encoding format text_column label_column pair_column label_values tokenizer",
                     observer.spelling);
  try {
    return action(own);
  } catch (const CannotResume&) {
    throw;
  } catch (const Diverged&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.message().spelled(own.spelling));
  }
}

/// Whether `folder` holds a run whose head, if it has one, is not its family's.
bool began_with_linear_head(const std::filesystem::path& folder);

/// Throws CannotResume unless the run in `folder` began with a recipe that means what `setup`'s does, on the
/// same data. With `rate_may_change`, the learning rate, its warm-up and the clipping are not compared.
void check_same_run(const std::filesystem::path& folder, const Setup& setup, bool rate_may_change = false);

}  // namespace grille::train

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "grille/io/data_file.h"
#include "grille/model/model.h"
#include "grille/text/tokenizer.h"
#include "grille/text/tokenizer_files.h"
#include "offered/train/run.h"
#include "train/data/batches.h"
#include "train/recipe/keys.h"

namespace grille::train {

/// The model and the tokenizer outlive the objective's use.
struct Task {
  const ModelConfig& model;
  const Tokenizer& tokenizer;
  const Corpus& corpus;
  int64_t length = 0;
  const Corpus* valid = nullptr;
};

struct LabelHead {
  Pooling pooling = Pooling::last;
  bool is_familys = false;  // or else one projection
  Problem problem = Problem::single_label;
};

/// What a model learns to predict, and from which files.
class Objective {
 public:
  /// The recipe must outlive it.
  Objective(const FullRecipe& recipe, Observer observer) : recipe_(recipe), observer_(std::move(observer)) {}
  virtual ~Objective() = default;

  /// The text of a file, for a tokenizer to learn from.
  virtual TextSource text_of(const std::string& path) const = 0;
  /// Returns the labels' names: those given, or if there are none, those in the file.
  virtual std::vector<std::string> tokenize(const std::string& path, const Tokenizer& tokenizer,
                                            io::Labels labels, CorpusWriter& corpus) const = 0;
  /// How a head of labels reads the states; nothing if the model predicts tokens.
  virtual std::optional<std::string> pooling() const { return std::nullopt; }
  /// Throws unless the model can learn this honestly.
  virtual void prepare(const Task& /*task*/) {}
  virtual Cutting cutting(int64_t length, const Corpus& corpus) const = 0;
  /// A piece with no target gives no example.
  virtual std::vector<Example> examples(const Corpus& corpus, std::span<const Piece> batch,
                                        uint64_t seed) const = 0;
  /// Examples with the same losses as these of the training data, in which what they have in common runs
  /// once. None if it has no such.
  virtual std::vector<Example> shared(std::span<const Example> /*examples*/) const { return {}; }

  LabelHead head;  // if it has labels; it is set before they are read

 protected:
  io::DataOptions data_options() const;

  const FullRecipe& recipe_;
  Observer observer_;
};

std::unique_ptr<Objective> next_token_objective(const FullRecipe& recipe, const Observer& observer);
std::unique_ptr<Objective> classify_objective(const FullRecipe& recipe, const Observer& observer);
std::unique_ptr<Objective> masked_objective(const FullRecipe& recipe, const Observer& observer);
std::unique_ptr<Objective> permutation_objective(const FullRecipe& recipe, const Observer& observer);
std::unique_ptr<Objective> tag_objective(const FullRecipe& recipe, const Observer& observer);
std::unique_ptr<Objective> objective_of(const FullRecipe& recipe, const Observer& observer);

/// Warns of the first special token that a file's texts spell, unless the tokenizer reads those.
class SpellingWatch {
 public:
  SpellingWatch(const Tokenizer& tokenizer, const std::string& path, const Observer& observer)
      : tokenizer_(tokenizer), path_(path), observer_(observer), is_done_(tokenizer.reads_special_tokens()) {}

  void see(std::string_view text);

 private:
  const Tokenizer& tokenizer_;
  const std::string& path_;
  const Observer& observer_;
  bool is_done_;
};

inline std::vector<Token> tokens_of(const Corpus& corpus, int64_t first, int64_t count) {
  return {corpus.tokens.begin() + first, corpus.tokens.begin() + first + count};
}

}  // namespace grille::train

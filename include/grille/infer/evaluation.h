#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "grille/infer/fill.h"
#include "grille/infer/perplexity.h"
#include "grille/infer/tasks.h"

namespace grille {

namespace io {
struct AnswerRow;
}

/// The flags of `grille eval`. One that its task has no use for is refused.
struct EvaluationOptions {
  std::string task;
  std::string data;
  std::optional<int64_t> limit;  // of items, windows, or for cloze tokens
  std::optional<Mask> mask;
  std::string encoding;
  // For perplexity and cloze. Cloze has no stride, bos or by_position.
  std::optional<int64_t> length;
  std::optional<int64_t> stride;
  std::string bos;
  bool by_position = false;
  std::string format;
  std::string text_column;
  std::optional<std::string> separator;
  // For the tasks with items. lambada also takes format and text_column.
  std::string labels;
  std::optional<int64_t> batch_size;
  bool unshared = false;
  bool chat = false;  // each context is a message in the model's chat template
  std::optional<std::string> system = {};

  bool reads_text() const { return task == "perplexity" || task == "cloze"; }
};

/// A task with its data, which is read once for any number of models.
class Evaluation {
 public:
  using Result = std::variant<Perplexity, TaskResult, Cloze>;

  explicit Evaluation(EvaluationOptions options, const Observer& observer = {});

  const EvaluationOptions& options() const { return options_; }
  const std::vector<TaskItem>& items() const { return items_; }
  /// Throws what `run` would about such a model, before there is one.
  void check(const ModelConfig& config) const;
  Result run(const LanguageModel& language_model, const Observer& observer = {}) const;

 private:
  EvaluationOptions options_;
  std::vector<std::string> documents_;
  std::vector<TaskItem> items_;
  std::shared_ptr<const std::vector<io::AnswerRow>> answers_;  // in place of documents
};

}  // namespace grille

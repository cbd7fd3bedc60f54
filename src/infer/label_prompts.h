#pragma once

#include "grille/infer/classify.h"
#include "offered/infer/prompt.h"

namespace grille {

/// Makes the questions of `classify`: the shots, then a row in the template, then each label.
class LabelPrompts {
 public:
  struct Row {
    std::string_view text;
    const TemplateColumns& columns;
  };

  /// All must outlive it.
  LabelPrompts(const LanguageModel& language_model, const ClassifyOptions& options);

  /// Adds to `cut` the rows that lose the end of their longest part, to fit the model.
  std::vector<Question> questions(std::span<const Row> rows, std::vector<int64_t>& cut) const;

 private:
  Prompt filled(const Row& row) const;
  Prompt after_shots(const Row& row) const;
  Chat chat_of(const Row& row) const;
  std::string ending(const Prompt& prompt, int label) const;
  Question question(const Prompt& prompt) const;
  bool fits(const Question& question) const;
  Question shortened(const Row& row, const Prompt& whole) const;

  const LanguageModel& language_model_;
  const ClassifyOptions& options_;
  std::string answer_start_;
  Prompt plain_shots_;
  std::vector<ChatMessage> chat_shots_;
};

/// A label's name as it is scored.
std::string_view trim_spaces(std::string_view text);

}  // namespace grille

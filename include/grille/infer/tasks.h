#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grille/infer/accuracy.h"
#include "grille/infer/score.h"

/// Zero-shot tasks, prompted and scored as lm-evaluation-harness does.
namespace grille {

constexpr std::array<std::string_view, 6> task_names = {"lambada",    "piqa",       "arc",
                                                        "openbookqa", "winogrande", "choice"};

struct TaskChoice {
  std::string context;
  std::string continuation;  // with the space before it
};

/// An item with one choice is right when that is the greedy continuation.
struct TaskItem {
  std::vector<TaskChoice> choices;
  std::optional<int> gold;
  int64_t line = 0;
};

struct TaskFileOptions {
  /// A file with one answer on each line. By default NAME-labels.lst, if it lies beside a file with no
  /// answers.
  std::string labels;
  std::string encoding;
  // For lambada, as for any data file.
  std::string format;
  std::string text_column;
};

std::vector<TaskItem> read_task(std::string_view task, const std::filesystem::path& path,
                                const TaskFileOptions& options = {}, const Observer& observer = {});

struct ItemResult {
  std::vector<double> scores;  // the log-probability of each continuation
  int prediction = 0;
  int prediction_norm = 0;  // by the score for each character
  std::optional<bool> correct;
  std::optional<bool> correct_norm;
};

struct TaskResult {
  std::vector<ItemResult> items;
  // Over the items that have an answer.
  std::optional<Estimate> acc;
  std::optional<Estimate> acc_norm;
  std::optional<Estimate> perplexity;  // of a whole continuation, when items have one choice
};

/// The same with each context as a user's message in the model's chat template, as the harness has it with
/// --apply_chat_template.
TaskResult evaluate_as_chats(const LanguageModel& language_model, std::span<const TaskItem> items,
                             const std::optional<std::string>& system, const ScoreOptions& options = {},
                             const Observer& observer = {});

/// A context that does not fit the model loses its start, with a warning.
TaskResult evaluate(const LanguageModel& language_model, std::span<const TaskItem> items,
                    const ScoreOptions& options = {}, const Observer& observer = {});

}  // namespace grille

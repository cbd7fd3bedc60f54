#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "grille/io/data_file.h"

/// Files of prompts with answers.
namespace grille::io {

struct AnswerRow {
  std::string origin;  // its file and line, for messages
  std::string chat;    // JSON: `messages`, and any more variables for a template. Empty for two strings.
  std::string prompt;
  std::string completion;
  bool has_empty_answer = false;
};

/// What its messages, or its two strings, say.
std::string spoken_text(const AnswerRow& row);

/// The row as a chat that waits for its last answer. `system` goes first, and the row may have none of its
/// own.
std::string without_last_answer(const AnswerRow& row, const std::optional<std::string>& system);

/// Whether the first row has `messages`, `conversations`, `prompt` and `completion`, or `instruction` and
/// `output`, and no column is named as the text or is called so.
bool holds_answers(const std::filesystem::path& path, const DataOptions& options);

/// An answer that is not to be scored has the `weight` 0.
void for_each_answer_row(const std::filesystem::path& path, const DataOptions& options,
                         const Observer& observer, const std::function<void(AnswerRow)>& visit);

}  // namespace grille::io

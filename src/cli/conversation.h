#pragma once

#include "grille/infer/generate.h"

namespace grille::cli {

/// Answers each line of standard input in turn, through `options.on_text`.
void converse(const LanguageModel& model, const GenerateOptions& options,
              const std::optional<std::string>& system, const Observer& observer);

}  // namespace grille::cli

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/model/language_model.h"

namespace grille {

/// For each sentence, the index of each word's label among the model's. A word is read at its last token, and
/// a sentence that is longer than the model runs in pieces.
std::vector<std::vector<int>> tag(const LanguageModel& language_model,
                                  std::span<const std::vector<std::string>> sentences,
                                  const std::optional<Mask>& mask = std::nullopt,
                                  const Observer& observer = {});

}  // namespace grille

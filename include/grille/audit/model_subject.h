#pragma once

#include <memory>
#include <optional>
#include <string>

#include "grille/audit/subject.h"
#include "grille/model/language_model.h"

namespace grille::audit {

struct ModelSetting {
  std::string source;  // what the model was loaded from
  /// Replaces the model's own.
  std::optional<Mask> mask;
  /// What it is held to; by default, what it runs under.
  std::optional<Mask> declared;
  std::optional<Token> mask_token;  // a masked model needs it
};

/// One of grille's own models.
std::unique_ptr<Subject> subject_of(Model model, ModelSetting setting, const Observer& observer = {});

std::unique_ptr<Subject> subject_of(const LanguageModel& language_model, ModelSetting setting,
                                    const Observer& observer = {});

}  // namespace grille::audit

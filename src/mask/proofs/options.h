#pragma once

#include "grille/mask/check.h"

namespace grille::masks {

/// Checked, and with what the masks themselves say.
CheckOptions settled_options(std::span<const Mask> given, CheckOptions options);

/// Masks that follow the prompt get that of the text, or of each document.
std::vector<Mask> laid_over_prompts(std::span<const Mask> given, const CheckOptions& options);

bool scores_any(const CheckOptions& options);

}  // namespace grille::masks

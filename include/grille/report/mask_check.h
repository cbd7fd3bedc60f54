#pragma once

#include <string>

#include "grille/mask/check.h"

namespace grille::report {

/// The findings, or what was proved, and then the facts.
std::string check_as_text(const MaskReport& report, const CheckOptions& options);
std::string comparison_as_text(const Comparison& comparison);
std::string check_as_json(const MaskReport& report, const std::optional<Comparison>& comparison = {});

}  // namespace grille::report

#pragma once

#include <string>

#include "text/json_value.h"

namespace grille::text {

/// Rewrites an expression from Oniguruma's Ruby syntax, which tokenizer.json uses, to ICU's. What the two
/// might read differently is refused.
std::string to_icu_syntax(JsonValue expression);

}  // namespace grille::text

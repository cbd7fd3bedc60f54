#pragma once

#include <string>

#include "offered/io/key_reader.h"

namespace grille::text {

/// Rewrites an expression from Oniguruma's Ruby syntax, which tokenizer.json uses, to ICU's. What the two
/// might read differently is refused.
std::string to_icu_syntax(const io::KeyReader& expression);

}  // namespace grille::text

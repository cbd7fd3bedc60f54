#pragma once

#include "grille/text/tokenizer.h"
#include "text/json_value.h"

namespace grille::text {

/// Reads the "post_processor" of tokenizer.json, which may be null, into `special`'s prefix and suffix.
void read_post_processor(JsonValue description, int64_t vocab_size, SpecialTokens& special);

}  // namespace grille::text

#pragma once

#include "grille/text/tokenizer.h"
#include "offered/io/key_reader.h"

namespace grille::text {

/// Reads the "post_processor" of tokenizer.json, which may be null, into `special`'s prefix and suffix.
void read_post_processor(const io::KeyReader& description, int64_t vocab_size, SpecialTokens& special);

}  // namespace grille::text

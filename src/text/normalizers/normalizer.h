#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "offered/io/key_reader.h"
#include "text/patterns/pattern.h"

namespace grille::text {

/// Rewrites valid UTF-8 before it is split. An empty function leaves the text as it is.
using Normalizer = std::function<std::string(std::string_view)>;

/// Reads a "normalizer" of tokenizer.json, which may be null.
Normalizer read_normalizer(const io::KeyReader& description);

Normalizer normalizer_sequence(std::vector<Normalizer> steps);

/// Puts `prefix` before a text that is not empty.
Normalizer prepend_normalizer(std::string prefix);

Normalizer replace_normalizer(Pattern pattern, std::string content);

std::string lowercase(std::string_view text);
Normalizer read_lowercase(const io::KeyReader& description);

/// NFC, NFD, NFKC or NFKD.
Normalizer unicode_form_normalizer(std::string_view name);
Normalizer read_unicode_form(const io::KeyReader& description);

Normalizer read_bert_normalizer(const io::KeyReader& description);
Normalizer read_strip_accents(const io::KeyReader& description);
Normalizer read_precompiled(const io::KeyReader& description);

}  // namespace grille::text

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "offered/core/utf8.h"
#include "offered/io/key_reader.h"
#include "text/patterns/pattern.h"
#include "text/word.h"

namespace grille::text {

/// Rewrites valid UTF-8 before it is split. An empty function leaves the text as it is.
using Normalizer = std::function<std::string(std::string_view, Origins*)>;

/// Calls `rewrite(character, result)` on each character, to append what it becomes.
template <class Rewrite>
Normalizer character_normalizer(Rewrite rewrite) {
  return [rewrite](std::string_view text, Origins* origins) {
    std::string result;
    result.reserve(text.size());
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      rewrite(next_character(text, end), result);
      mark_origin(origins, result, {begin, end});
    }
    return result;
  };
}

/// Reads a "normalizer" of tokenizer.json, which may be null.
Normalizer read_normalizer(const io::KeyReader& description);

Normalizer normalizer_sequence(std::vector<Normalizer> steps);

/// Puts `prefix` before a text that is not empty.
Normalizer prepend_normalizer(std::string prefix);

Normalizer replace_normalizer(Pattern pattern, std::string content);

Normalizer lowercase_normalizer();
Normalizer read_lowercase(const io::KeyReader& description);

/// NFC, NFD, NFKC or NFKD.
Normalizer unicode_form_normalizer(std::string_view name);
Normalizer read_unicode_form(const io::KeyReader& description);

Normalizer read_bert_normalizer(const io::KeyReader& description);
Normalizer read_strip_accents(const io::KeyReader& description);
Normalizer read_nmt(const io::KeyReader& description);
Normalizer read_precompiled(const io::KeyReader& description);

}  // namespace grille::text

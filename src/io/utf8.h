#pragma once

#include <unicode/utf8.h>

#include <string_view>

namespace grille::io {

/// The character at `offset`, which moves past it. It is negative for bytes that are not UTF-8.
inline UChar32 next_character(std::string_view text, size_t& offset) {
  UChar32 code = 0;
  U8_NEXT(text, offset, text.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro
  return code;
}

}  // namespace grille::io

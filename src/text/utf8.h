#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/utf8.h"

namespace grille::text {

/// The character at `position` of valid UTF-8. Moves `position` past it.
inline char32_t next_character(std::string_view text, size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < 0x80) return lead;
  const int following = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  char32_t character = lead & (0x3F >> following);
  for (int i = 0; i < following; ++i) character = character << 6 | (text[position++] & 0x3F);
  return character;
}

inline char32_t character_at(std::string_view text, size_t position) {
  return next_character(text, position);
}

/// The character that ends at `position` of valid UTF-8. Moves `position` to its start.
inline char32_t previous_character(std::string_view text, size_t& position) {
  while (is_continuation(text[--position])) {
  }
  return character_at(text, position);
}

inline char32_t character_before(std::string_view text, size_t position) {
  return previous_character(text, position);
}

void append_character(std::string& text, char32_t character);

/// The length of the longest prefix of `bytes` that is valid UTF-8.
size_t valid_length(std::string_view bytes);

/// Removes from `bytes` all but an unfinished last character, and returns it with U+FFFD for what is invalid.
std::string take_characters(std::string& bytes);

/// `text` with every occurrence of `from`, which is not empty, changed to `to`.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

}  // namespace grille::text

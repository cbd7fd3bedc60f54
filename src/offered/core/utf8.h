#pragma once

#include <string_view>

namespace grille {

/// Whether a byte of UTF-8 lies inside a character.
inline bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U;
}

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

/// Whether `text` starts with one of U+202A to U+202E or U+2066 to U+2069, which reorder the rest of a line.
inline bool starts_with_bidi_control(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xe2') return false;
  const auto last = static_cast<unsigned char>(text[2]);
  return text[1] == '\x80' ? last >= 0xaa && last <= 0xae : text[1] == '\x81' && last >= 0xa6 && last <= 0xa9;
}

}  // namespace grille

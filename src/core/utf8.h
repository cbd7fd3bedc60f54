#pragma once

#include <string_view>

namespace grille {

/// Whether a byte of UTF-8 lies inside a character.
inline bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U;
}

/// Whether `text` starts with one of U+202A to U+202E or U+2066 to U+2069, which reorder the rest of a line.
inline bool turns_direction(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xe2') return false;
  const auto last = static_cast<unsigned char>(text[2]);
  return text[1] == '\x80' ? last >= 0xaa && last <= 0xae : text[1] == '\x81' && last >= 0xa6 && last <= 0xa9;
}

}  // namespace grille

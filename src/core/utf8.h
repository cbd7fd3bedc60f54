#pragma once

namespace grille {

/// Whether a byte of UTF-8 lies inside a character.
inline bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U;
}

}  // namespace grille

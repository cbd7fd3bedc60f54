#pragma once

#include <array>
#include <cstdint>

namespace grille::text {

/// Byte-level vocabularies write each byte as one character. Bytes that are visible in Latin-1 stand for
/// themselves, and the other 68 take U+0100 onward in order.
struct ByteAlphabet {
  static constexpr char32_t character_limit = 256 + 68;

  std::array<char32_t, 256> characters{};
  std::array<int16_t, character_limit> bytes{};  // -1 for a character outside the alphabet
};

inline constexpr ByteAlphabet byte_alphabet = [] {
  ByteAlphabet alphabet;
  alphabet.bytes.fill(-1);
  char32_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    alphabet.characters[byte] = visible ? byte : spare++;
    alphabet.bytes[alphabet.characters[byte]] = byte;
  }
  return alphabet;
}();

}  // namespace grille::text

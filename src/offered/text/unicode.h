#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Character properties as the `tokenizers` library has them. Its regular expressions know Unicode 16, which
// is newer than Debian 12's ICU.

namespace grille::text {

/// \p{L}, \p{N}, \s and the rest.
enum class CharacterClass : uint8_t { letter, number, space, other };

CharacterClass class_of_non_ascii(char32_t character);

inline CharacterClass class_of(char32_t character) {
  if (character >= 0x80) return class_of_non_ascii(character);
  if ((character | 0x20) - U'a' < 26) return CharacterClass::letter;
  if (character - U'0' < 10) return CharacterClass::number;
  return character == U' ' || character - U'\t' < 5 ? CharacterClass::space : CharacterClass::other;
}

/// Whether the Digits pre-tokenizer splits at `character`.
bool is_numeric(char32_t character);

/// Whether `character` keeps a `single_word` token beside it from matching.
bool is_word_character(char32_t character);

/// Whether `character` is of one of ICU's `categories` and was in that version of Unicode. Some of the
/// reference's tables are that old.
bool had_category(char32_t character, uint32_t categories, int version);

/// As BERT has it, to which every ASCII symbol is punctuation.
bool is_punctuation(char32_t character);

/// A general category such as "L" or "Nd" as a set in ICU's syntax, or nothing if `name` is not one.
std::optional<std::string> category_set(std::string_view name, bool negated);

/// Of valid UTF-8, one character at a time.
std::string lowercase(std::string_view text);

/// Where the white space before `position` begins, but not before `earliest`.
size_t spaces_begin(std::string_view text, size_t position, size_t earliest);
/// Where the white space from `position` on ends.
size_t spaces_end(std::string_view text, size_t position);

}  // namespace grille::text

#pragma once

#include <string>

#include "grille/core/token.h"
#include "offered/io/key_reader.h"

namespace grille::text {

/// A token that is cut out of the text by its spelling, before the subword model sees it.
struct AddedToken {
  std::string content;
  Token id = -1;             // -1 where the file gives none
  bool special = false;      // left out when decoding, and not matched in a user's text
  bool normalized = false;   // matched after the normalizer, and not before it
  bool single_word = false;  // not matched inside a word
  bool strip_left = false;   // takes the white space before it
  bool strip_right = false;  // and after it
};

/// Reads a token's content and flags, or a plain string for its content. `special` is true where the
/// token's place in the file makes it special.
AddedToken read_added_token(const io::KeyReader& description, bool special);

}  // namespace grille::text

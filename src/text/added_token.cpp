#include "text/added_token.h"

namespace grille::text {

AddedToken read_added_token(const io::KeyReader& description, bool special) {
  const io::KeyReader content = description.is_object() ? description["content"] : description;
  AddedToken token{.content = std::string(content.text()), .special = special};
  if (!description.is_object()) return token;
  description.allow_only(
      {"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip", "__type"});
  token.special = description["special"].flag(false) || special;
  token.normalized = description["normalized"].flag(!token.special);
  token.single_word = description["single_word"].flag(false);
  token.strip_left = description["lstrip"].flag(false);
  token.strip_right = description["rstrip"].flag(false);
  return token;
}

}  // namespace grille::text

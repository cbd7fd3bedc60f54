#include "text/added_token.h"

namespace grille::text {

AddedToken read_added_token(JsonValue description, bool special) {
  const JsonValue content = description.is_object() ? description["content"] : description;
  AddedToken token{.content = std::string(content.string()), .special = special};
  if (!description.is_object()) return token;
  description.allow_only(
      {"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip", "__type"});
  token.special = description["special"].boolean_or(false) || special;
  token.normalized = description["normalized"].boolean_or(!token.special);
  token.single_word = description["single_word"].boolean_or(false);
  token.strip_left = description["lstrip"].boolean_or(false);
  token.strip_right = description["rstrip"].boolean_or(false);
  return token;
}

}  // namespace grille::text

#include "text/patterns/pattern.h"

#include "text/utf8.h"

namespace grille::text {

Pattern read_pattern(JsonValue description) {
  description.allow_only({"String", "Regex"});
  const JsonValue literal = description["String"];
  if (!literal.is_null()) {
    if (literal.string().empty()) literal.refuse("is empty");
    return literal_pattern(std::string(literal.string()));
  }
  const JsonValue expression = description["Regex"];
  if (Pattern scanner = known_pattern(expression.string())) return scanner;
  return regex_pattern(expression);
}

Pattern character_pattern(bool (*matches)(char32_t)) {
  return [matches](std::string_view text, const MatchSink& sink) {
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      if (matches(next_character(text, end))) sink(begin, end);
    }
  };
}

Pattern literal_pattern(std::string wanted) {
  return [wanted = std::move(wanted)](std::string_view text, const MatchSink& sink) {
    for (size_t begin = text.find(wanted); begin != text.npos;
         begin = text.find(wanted, begin + wanted.size())) {
      sink(begin, begin + wanted.size());
    }
  };
}

}  // namespace grille::text

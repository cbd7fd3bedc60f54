#include "text/patterns/pattern.h"
#include <algorithm>
#include "offered/core/utf8.h"

namespace grille::text {

std::string_view read_character(const io::KeyReader& value) {
  const std::string_view text = value.text();
  if (text.empty() || !std::ranges::all_of(text.substr(1), is_continuation))
    value.refuse("must be one character");
  return text;
}

Pattern read_pattern(const io::KeyReader& description) {
  description.allow_only({"String", "Regex"});
  const io::KeyReader literal = description["String"];
  if (!literal.is_null()) {
    if (literal.text().empty()) literal.refuse("is empty");
    return literal_pattern(std::string(literal.text()));
  }
  const io::KeyReader expression = description["Regex"];
  if (Pattern scanner = known_pattern(expression.text())) return scanner;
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

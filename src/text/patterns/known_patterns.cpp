// Scanners for the splits that most models use. They need no compiling at load time, and no stack for
// backtracking. Each function gives the end of the match that starts at `begin`.

#include "offered/core/utf8.h"
#include "offered/text/unicode.h"
#include "text/patterns/pattern.h"

namespace grille::text {
namespace {

constexpr std::string_view gpt2_expression =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view llama3_expression =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen_expression = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                             R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

size_t run_end(std::string_view text, size_t begin, CharacterClass wanted, size_t most = SIZE_MAX) {
  for (size_t next = begin; most > 0 && next < text.size(); begin = next, --most) {
    if (class_of(next_character(text, next)) != wanted) break;
  }
  return begin;
}

/// 's|'t|'re|'ve|'m|'ll|'d. Gives `begin` if none matches.
size_t contraction_end(std::string_view text, size_t begin, bool any_case) {
  if (text[begin] != '\'') return begin;
  size_t end = begin + 1;
  const auto next_letter = [&]() -> char32_t {
    if (end == text.size()) return 0;
    const char32_t character = next_character(text, end);
    if (!any_case) return character;
    if (character == U'ſ') return U's';  // the long s folds to s
    return character >= U'A' && character <= U'Z' ? character | 0x20 : character;
  };
  switch (next_letter()) {
    case U's':
    case U't':
    case U'm':
    case U'd':
      return end;
    case U'r':
    case U'v':
      return next_letter() == U'e' ? end : begin;
    case U'l':
      return next_letter() == U'l' ? end : begin;
    default:
      return begin;
  }
}

/// \s+(?!\S)|\s+ on the white space [begin, end): its last character goes to the word that follows.
size_t spaces_end(std::string_view text, size_t begin, size_t end) {
  size_t last = end;
  previous_character(text, last);
  return end < text.size() && last > begin ? last : end;
}

size_t after_optional_space(std::string_view text, size_t begin) {
  return text[begin] == ' ' && begin + 1 < text.size() ? begin + 1 : begin;
}

size_t gpt2_end(std::string_view text, size_t begin) {
  if (const size_t end = contraction_end(text, begin, false); end > begin) return end;
  const size_t body = after_optional_space(text, begin);
  const CharacterClass kind = class_of(character_at(text, body));
  const size_t end = run_end(text, body, kind);
  return kind == CharacterClass::space ? spaces_end(text, begin, end) : end;
}

size_t llama3_end(std::string_view text, size_t begin, size_t most_digits) {
  if (const size_t end = contraction_end(text, begin, true); end > begin) return end;
  size_t second = begin;
  const char32_t first = next_character(text, second);
  const CharacterClass kind = class_of(first);
  if (kind == CharacterClass::number) return run_end(text, begin, kind, most_digits);
  if (first != U'\r' && first != U'\n') {
    const size_t end = run_end(text, second, CharacterClass::letter);
    if (end > second || kind == CharacterClass::letter) return end;
  }
  const size_t body = after_optional_space(text, begin);
  if (const size_t end = run_end(text, body, CharacterClass::other); end > body) {
    return std::min(text.find_first_not_of("\r\n", end), text.size());
  }
  const size_t end = run_end(text, begin, CharacterClass::space);
  const size_t last_break = text.substr(begin, end - begin).find_last_of("\r\n");
  return last_break != text.npos ? begin + last_break + 1 : spaces_end(text, begin, end);
}

template <class MatchEnd>
Pattern scanner(MatchEnd match_end) {
  return [match_end](std::string_view text, const MatchSink& sink) {
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      end = match_end(text, begin);
      sink(begin, end);
    }
  };
}

}  // namespace

Pattern gpt2_pattern() {
  return scanner([](std::string_view text, size_t begin) { return gpt2_end(text, begin); });
}

Pattern known_pattern(std::string_view expression) {
  if (expression == gpt2_expression) return gpt2_pattern();
  if (expression != llama3_expression && expression != qwen_expression) return {};
  const size_t most_digits = expression == llama3_expression ? 3 : 1;
  return scanner([=](std::string_view text, size_t begin) { return llama3_end(text, begin, most_digits); });
}

}  // namespace grille::text

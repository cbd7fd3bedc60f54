#include "text/utf8.h"

#include <unicode/utf8.h>

#include <cstdint>

namespace grille::text {
namespace {

/// Moves past one character, or past the longest start of one, and says whether it was whole.
bool skip_character(std::string_view bytes, size_t& position) {
  UChar32 character = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): the macro is ICU's.
  U8_NEXT(reinterpret_cast<const uint8_t*>(bytes.data()), position, bytes.size(), character);
  return character >= 0;
}

}  // namespace

void append_character(std::string& text, char32_t character) {
  uint8_t bytes[U8_MAX_LENGTH];
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, character);
  text.append(reinterpret_cast<const char*>(bytes), length);
}

size_t valid_length(std::string_view bytes) {
  for (size_t position = 0; position < bytes.size();) {
    const size_t start = position;
    if (!skip_character(bytes, position)) return start;
  }
  return bytes.size();
}

std::string take_characters(std::string& bytes) {
  std::string text;
  size_t start = 0;
  for (size_t end = 0; start < bytes.size(); start = end) {
    if (skip_character(bytes, end)) {
      text.append(bytes, start, end - start);
    } else if (end == bytes.size() && U8_IS_LEAD(bytes[start])) {
      break;
    } else {
      append_character(text, U'\uFFFD');
    }
  }
  bytes.erase(0, start);
  return text;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  result.reserve(text.size());
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace grille::text

#include "text/utf8.h"

#include <unicode/utf8.h>

#include <cstdint>

#include "io/utf8.h"

namespace grille::text {

void append_character(std::string& text, char32_t character) {
  uint8_t bytes[U8_MAX_LENGTH];
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, character);
  text.append(reinterpret_cast<const char*>(bytes), length);
}

size_t valid_length(std::string_view bytes) {
  for (size_t position = 0; position < bytes.size();) {
    const size_t start = position;
    if (io::next_character(bytes, position) < 0) return start;
  }
  return bytes.size();
}

std::string take_characters(std::string& bytes) {
  std::string text;
  size_t start = 0;
  for (size_t end = 0; start < bytes.size(); start = end) {
    if (io::next_character(bytes, end) >= 0) {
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

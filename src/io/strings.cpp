#include "offered/io/strings.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "offered/core/map_to_vector.h"
#include "offered/io/message.h"

namespace grille::io {

int32_t next_checked_character(std::string_view text, size_t& offset) {
  UChar32 code = 0;
  U8_NEXT(text, offset, text.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro
  return code;
}

void append_character(std::string& text, char32_t character) {
  uint8_t bytes[U8_MAX_LENGTH];
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, character);
  text.append(reinterpret_cast<const char*>(bytes), length);
}

size_t valid_length(std::string_view bytes) {
  for (size_t position = 0; position < bytes.size();) {
    const size_t start = position;
    if (next_checked_character(bytes, position) < 0) return start;
  }
  return bytes.size();
}

std::string take_characters(std::string& bytes) {
  std::string text;
  size_t start = 0;
  for (size_t end = 0; start < bytes.size(); start = end) {
    if (next_checked_character(bytes, end) >= 0) {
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

size_t leading_space(std::string_view text) {
  if (text.empty()) return 0;
  size_t length = 0;
  const UChar32 code = next_checked_character(text, length);
  const bool separator = code >= 0x1c && code <= 0x1f;
  return separator || (code >= 0 && u_isUWhiteSpace(code) != 0) ? length : 0;
}

std::string_view trim(std::string_view text) {
  while (const size_t length = leading_space(text)) text.remove_prefix(length);
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && U8_IS_TRAIL(text[last])) --last;
    if (leading_space(text.substr(last)) != text.size() - last) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.size() > 4 && text[text.size() - 4] == ',') return std::nullopt;  // it could be thousands
  std::string number(text.substr(0, 64));
  std::ranges::replace(number, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  const bool is_all = error == std::errc() && end - number.data() == std::ssize(text);
  return is_all && std::abs(value) <= 1e15 ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> parse_whole_number(std::string_view text) {
  if (const std::optional<int64_t> integer = parse_integer(text.substr(text.starts_with('+') ? 1 : 0)))
    return integer;
  const std::optional<double> value = parse_number(text);
  return value && *value == std::trunc(*value) ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
}

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

std::string quote_all(std::span<const std::string> texts) {
  constexpr size_t most = 8;
  const auto quoted = map_to_vector(texts.first(std::min(texts.size(), most)), quote);
  return fmt::format("{}{}", fmt::join(quoted, ", "), texts.size() > most ? ", ..." : "");
}

}  // namespace grille::io

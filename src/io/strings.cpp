#include "io/strings.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>

#include "io/message.h"

namespace grille::io {
namespace {

/// The length in bytes of the white space character that `text` starts with, else 0.
size_t space_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t length = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, length, text.size(), code);
  const bool separator = code >= 0x1c && code <= 0x1f;
  return separator || (code >= 0 && u_isUWhiteSpace(code) != 0) ? length : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (const size_t length = space_length(text)) text.remove_prefix(length);
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && U8_IS_TRAIL(text[last])) --last;
    if (space_length(text.substr(last)) != text.size() - last) break;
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

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

std::string quote_all(std::span<const std::string> texts) {
  constexpr size_t most = 8;
  std::string list;
  for (const std::string& text : texts.first(std::min(texts.size(), most))) {
    list += (list.empty() ? "" : ", ") + quote(text);
  }
  return texts.size() > most ? list + ", ..." : list;
}

}  // namespace grille::io

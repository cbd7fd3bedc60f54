#include "io/message.h"

#include <unicode/utf8.h>

#include <cctype>
#include <system_error>

namespace grille::io {

std::string printable(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto size = static_cast<int64_t>(text.size());
  std::string result;
  for (int64_t next = 0; next < size;) {
    const int64_t start = next;
    UChar32 code = 0;
    U8_NEXT(bytes, next, size, code);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
    if (!control) {
      result += text.substr(start, next - start);
    } else if (code == '\n' || code == '\t') {
      result += code == '\n' ? "\\n" : "\\t";
    } else {
      for (int64_t i = start; i < next; ++i) result += fmt::format("\\x{:02x}", bytes[i]);
    }
  }
  return result;
}

std::string quote(std::string_view text) {
  size_t kept = 80;
  if (text.size() <= kept) return "'" + printable(text) + "'";
  while (kept > 76 && U8_IS_TRAIL(text[kept])) --kept;
  return "'" + printable(text.substr(0, kept)) + "...'";
}

std::string system_cause(int code) {
  std::string cause = std::generic_category().message(code);
  cause[0] = static_cast<char>(std::tolower(cause[0]));
  return cause;
}

}  // namespace grille::io

#include "io/message.h"

#include <algorithm>
#include <cctype>
#include <system_error>

#include "core/utf8.h"
#include "io/strings.h"
#include "io/utf8.h"

namespace grille::io {

std::string printable(std::string_view text) {
  std::string result;
  for (size_t next = 0; next < text.size();) {
    const size_t start = next;
    const UChar32 code = next_character(text, next);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
                         turns_direction(text.substr(start));
    if (!control) {
      result += text.substr(start, next - start);
    } else if (code == '\n' || code == '\t') {
      result += code == '\n' ? "\\n" : "\\t";
    } else {
      for (size_t i = start; i < next; ++i) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[i]));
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

std::string with_keys(std::string message, std::string_view flags, std::string_view table) {
  for (size_t start = message.find("--"); start != std::string::npos; start = message.find("--", start + 1)) {
    if (start > 0 && message[start - 1] != ' ' && message[start - 1] != '(') continue;
    const size_t end =
        std::min(message.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", start), message.size());
    std::string name = message.substr(start + 2, end - start - 2);
    if (!is_one_of(name, flags)) continue;
    std::ranges::replace(name, '-', '_');
    const std::string_view rest = std::string_view(message).substr(std::min(end + 1, message.size()));
    const bool has_value =
        name == "format" && is_one_of(rest.substr(0, rest.find_first_of(" .,")), row_formats);
    message.replace(start, end - start + (has_value ? 1 : 0),
                    fmt::format("{}.{}{}", table, name, has_value ? "=" : ""));
  }
  return message;
}

std::string system_cause(int code) {
  std::string cause = std::generic_category().message(code);
  cause[0] = static_cast<char>(std::tolower(cause[0]));
  return cause;
}

}  // namespace grille::io

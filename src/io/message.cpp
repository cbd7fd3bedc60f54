#include "offered/io/message.h"

#include <cctype>
#include <system_error>

#include "offered/core/utf8.h"
#include "offered/io/strings.h"

namespace grille::io {

std::string printable(std::string_view text) {
  std::string result;
  for (size_t next = 0; next < text.size();) {
    const size_t start = next;
    const int32_t code = next_checked_character(text, next);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029 ||
                         starts_with_bidi_control(text.substr(start));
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
  while (kept > 76 && is_continuation(text[kept])) --kept;
  return "'" + printable(text.substr(0, kept)) + "...'";
}

Message printable(Message message) {
  for (auto& part : message.parts) {
    if (auto* text = std::get_if<std::string>(&part)) *text = printable(*text);
  }
  return message;
}

OptionSpelling as_keys_of(std::string_view table, std::string_view names, OptionSpelling otherwise) {
  return [=, otherwise = std::move(otherwise)](const NamedOption& named) {
    if (!is_one_of(named.name, names)) return Message{{named}}.spelled(otherwise);
    return fmt::format("{}.{}{}{}", table, named.name, named.value.empty() ? "" : "=", named.value);
  };
}

std::string system_cause(int code) {
  std::string cause = std::generic_category().message(code);
  cause[0] = static_cast<char>(std::tolower(cause[0]));
  return cause;
}

std::filesystem::file_status quiet_status(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::status(path, ignored);
}

void refuse_lfs_pointer(const std::filesystem::path& path, std::string_view contents) {
  if (contents.size() <= 1024 && contents.starts_with("version https://git-lfs.github.com/spec/")) {
    fail_in(path, "this is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.");
  }
}

void refuse_failed_download(const std::filesystem::path& path, std::string_view contents) {
  if (contents.empty()) fail_in(path, "the file is empty");
  for (const std::string_view start : {"<!DOCTYPE", "<!doctype", "<html"}) {
    if (contents.starts_with(start)) fail_in(path, "this is a web page. Download the raw file instead.");
  }
}

}  // namespace grille::io

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.h"

namespace grille::io {

/// `text` made safe for one line of a terminal: control characters and stray bytes become escapes.
std::string printable(std::string_view text);

/// `text` in quotes, printable, and cut short if it is long.
std::string quote(std::string_view text);

/// What `--format` takes for a file of rows.
constexpr std::string_view row_formats = "pipes jsonl csv tsv lines";

/// `message` for a user who gives options as keys: with `table` "data", each of `flags`, such as
/// "text-column", turns from --text-column into data.text_column. `flags` has a space between each two.
std::string with_keys(std::string message, std::string_view flags, std::string_view table);

/// What an `errno` value means, starting in lower case.
std::string system_cause(int code);

/// "path: message" as one line, whatever the path and the arguments hold.
template <class... Args>
std::string about(const std::filesystem::path& path, fmt::format_string<Args...> message, Args&&... args) {
  return printable(path.string() + ": " + fmt::format(message, std::forward<Args>(args)...));
}

/// Throws an Error about a file.
template <class... Args>
[[noreturn]] void fail_in(const std::filesystem::path& path, fmt::format_string<Args...> message,
                          Args&&... args) {
  throw Error(about(path, message, std::forward<Args>(args)...));
}

}  // namespace grille::io

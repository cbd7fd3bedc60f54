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

/// What an `errno` value means, starting in lower case.
std::string system_cause(int code);

/// Throws "path: message" as one line, whatever the path and the arguments hold.
template <class... Args>
[[noreturn]] void fail_in(const std::filesystem::path& path, fmt::format_string<Args...> message,
                          Args&&... args) {
  throw Error(printable(path.string() + ": " + fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace grille::io

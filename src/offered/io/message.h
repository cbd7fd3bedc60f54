#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "offered/core/fail.h"

namespace grille::io {

/// `text` made safe for one line of a terminal: control characters and stray bytes become escapes.
std::string printable(std::string_view text);
Message printable(Message message);

/// `text` in quotes, printable, and cut short if it is long.
std::string quote(std::string_view text);

/// Spells the options in `names`, which has a space between each two, as the keys of a TOML table:
/// `data.format=csv`. The others are left to `otherwise`.
OptionSpelling as_keys_of(std::string_view table, std::string_view names, OptionSpelling otherwise);

/// What an `errno` value means, starting in lower case.
std::string system_cause(int code);

/// "path: message" as one line, whatever the path and the arguments hold.
template <class... Args>
auto about(const std::filesystem::path& path, MessagePattern<Args...> pattern, Args&&... args) {
  return printable(compose("{}: {}", path.string(), compose(pattern, std::forward<Args>(args)...)));
}

/// Throws an Error about a file.
template <class... Args>
[[noreturn]] void fail_in(const std::filesystem::path& path, MessagePattern<Args...> pattern,
                          Args&&... args) {
  throw Error(about(path, pattern, std::forward<Args>(args)...));
}

/// Without an error: a path that cannot be looked at is no file or folder, and opening it says why.
std::filesystem::file_status quiet_status(const std::filesystem::path& path);

/// Throws if `contents` is the Git LFS pointer that a clone leaves in place of a large file.
void refuse_lfs_pointer(const std::filesystem::path& path, std::string_view contents);

/// Throws if `contents` is nothing, or the web page that a wrong link saves in place of a model's file.
void refuse_failed_download(const std::filesystem::path& path, std::string_view contents);

}  // namespace grille::io

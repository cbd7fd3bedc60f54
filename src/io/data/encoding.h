#pragma once

#include <filesystem>
#include <string>

#include "grille/core/observer.h"
#include "io/data/source.h"

namespace grille::io {

/// A text file as valid UTF-8, with "\n" line ends and no byte-order mark. An empty `encoding` is detected.
std::string read_text(const std::filesystem::path& path, const std::string& encoding,
                      const Observer& observer);

/// The same a block of whole lines at a time, each with the number of its first line. UTF-16 and UTF-32 come
/// as one.
void for_each_block(const std::filesystem::path& path, const std::string& encoding, const Observer& observer,
                    const std::function<void(std::string_view, int64_t)>& visit);

/// The same a line at a time, each with its line break.
void for_each_line(const std::filesystem::path& path, const std::string& encoding, const Observer& observer,
                   const std::function<void(const Line&)>& visit);

}  // namespace grille::io

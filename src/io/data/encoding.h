#pragma once

#include <filesystem>
#include <string>

#include "grille/core/observer.h"

namespace grille::io {

/// A text file as valid UTF-8, with "\n" line ends and no byte-order mark. An empty `encoding` is detected.
std::string read_text(const std::filesystem::path& path, const std::string& encoding,
                      const Observer& observer);

}  // namespace grille::io

#pragma once

#include "grille/io/data_file.h"

namespace grille::io {

/// Whether a label is what pandas, Excel, R, databases or the hub write for none. Some could also be a class.
enum class Absence { no, possible, sure };
Absence absence_in(std::string_view label);

/// Trimmed, and nothing if that leaves it empty.
std::optional<std::string> label_of(std::string_view cell);

/// The row's file and line, for a message.
std::string place_of(const Example& row, const std::filesystem::path& path);

}  // namespace grille::io

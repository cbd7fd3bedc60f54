#pragma once

#include <string>
#include <vector>

namespace grille::report {

/// Rows of plain text. The first is the header.
using Table = std::vector<std::vector<std::string>>;

std::string table_as_text(const Table& table);
std::string table_as_html(const Table& table);

}  // namespace grille::report

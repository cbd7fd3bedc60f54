#pragma once

#include <optional>
#include <string_view>

#include "io/data/source.h"

namespace grille::io {

struct TableHeader {
  /// How sure it is that the line is a header, least first.
  enum class Evidence { lone_name, one_name, one_name_and_id, both_names };

  size_t index = 0;  // into the source's lines
  char delimiter = ',';
  Evidence evidence = Evidence::lone_name;
};

/// The line near the top, and the delimiter, that best name a text and a label column.
std::optional<TableHeader> find_header(const Source& source, std::string_view delimiters);

/// The delimiter that Excel's first line "sep=;" names, if the file has that line.
std::optional<char> declared_delimiter(const Source& source);

}  // namespace grille::io

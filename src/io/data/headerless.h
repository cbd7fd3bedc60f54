#pragma once

#include <optional>
#include <span>

#include "io/data/columns.h"
#include "io/data/records.h"

namespace grille::io {

/// The columns of a table of two, if just one of them looks like labels from the first row on: integers, or
/// single words of which the first comes again. The first row is then data, not a header.
std::optional<Columns> evident_columns(std::span<const Record> rows);

/// Whether a cell could be a label's name.
bool is_word(std::string_view cell);

/// Whether the first row has a name above a column of numbers, or of values that all recur.
bool may_be_header(std::span<const Record> rows);

}  // namespace grille::io

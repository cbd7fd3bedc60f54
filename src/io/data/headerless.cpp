#include "io/data/headerless.h"

#include <algorithm>

#include "io/strings.h"

namespace grille::io {
namespace {

bool holds_labels(std::span<const Record> rows, size_t column) {
  const auto is_number = [&](const Record& row) { return parse_integer(row.cells[column]).has_value(); };
  const auto is_word = [&](const Record& row) {
    return row.cells[column].size() <= 32 && row.cells[column].find(' ') == std::string::npos;
  };
  const auto repeats_first = [&](const Record& row) { return row.cells[column] == rows[0].cells[column]; };
  return std::ranges::all_of(rows, is_number) ||
         (std::ranges::all_of(rows, is_word) && std::ranges::count_if(rows, repeats_first) > 1);
}

}  // namespace

std::optional<Columns> evident_columns(std::span<const Record> rows) {
  const auto is_pair = [](const Record& row) { return row.cells.size() == 2; };
  if (rows.empty() || !std::ranges::all_of(rows, is_pair)) return std::nullopt;
  const bool label_first = holds_labels(rows, 0);
  if (label_first == holds_labels(rows, 1)) return std::nullopt;
  const Columns columns = label_first ? Columns{1, 0} : Columns{0, 1};
  // pandas heads unnamed columns "0,1".
  if (parse_integer(rows[0].cells[columns.text])) return std::nullopt;
  return columns;
}

}  // namespace grille::io

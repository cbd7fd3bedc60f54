#include "io/data/headerless.h"

#include <algorithm>
#include <map>

#include "io/strings.h"

namespace grille::io {
namespace {

bool holds_labels(std::span<const Record> rows, size_t column) {
  const auto is_number = [&](const Record& row) { return parse_whole_number(row.cells[column]).has_value(); };
  const auto is_name = [&](const Record& row) {
    return row.cells[column].empty() || is_word(row.cells[column]);
  };
  const auto repeats_first = [&](const Record& row) { return row.cells[column] == rows[0].cells[column]; };
  return std::ranges::all_of(rows, is_number) ||
         (std::ranges::all_of(rows, is_name) && std::ranges::count_if(rows, repeats_first) > 1);
}

}  // namespace

bool is_word(std::string_view cell) {
  return !cell.empty() && cell.size() <= 32 && cell.find(' ') == std::string_view::npos;
}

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

bool may_be_header(std::span<const Record> rows) {
  for (size_t column = 0; rows.size() > 2 && column < rows[0].cells.size(); ++column) {
    const std::string& first = rows[0].cells[column];
    if (first.empty() || parse_whole_number(first)) continue;
    std::map<std::string_view, int64_t> counts;
    for (const Record& row : rows.subspan(1)) {
      if (column < row.cells.size()) ++counts[row.cells[column]];
    }
    const auto is_number = [](const auto& entry) { return parse_whole_number(entry.first).has_value(); };
    const auto recurs = [&](const auto& entry) { return entry.second > 1 && entry.first != first; };
    if (!counts.empty() && (std::ranges::all_of(counts, is_number) || std::ranges::all_of(counts, recurs)))
      return true;
  }
  return false;
}

}  // namespace grille::io

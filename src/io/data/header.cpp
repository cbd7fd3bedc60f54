#include "io/data/header.h"

#include <algorithm>

#include "io/data/columns.h"
#include "io/data/records.h"
#include "io/strings.h"

namespace grille::io {
namespace {

using Evidence = TableHeader::Evidence;
using Cells = std::vector<std::string>;

int64_t filled(const Cells& cells) {
  return std::ssize(cells) - std::ranges::count_if(cells, &std::string::empty);
}

/// `follows_row` says that the line above looks like a row of the same table.
std::optional<Evidence> evidence_in(const Cells& cells, bool follows_row, const DataOptions& options) {
  const auto has = [&](Role role) {
    return std::ranges::any_of(
        cells, [&](const auto& cell) { return !cell.empty() && role_of(cell, options) == role; });
  };
  const bool text = has(Role::text);
  const bool label = has(Role::label);
  if (text && label) return Evidence::both_names;
  // A row of data may well hold the one word "review".
  const bool has_number =
      std::ranges::any_of(cells, [](const auto& cell) { return parse_integer(cell).has_value(); });
  if (!(text || label) || follows_row || has_number) return std::nullopt;
  if (filled(cells) == 1) return text ? std::optional(Evidence::lone_name) : std::nullopt;
  return has(Role::id) ? Evidence::one_name_and_id : Evidence::one_name;
}

}  // namespace

std::optional<TableHeader> find_header(const Source& source, std::string_view delimiters) {
  std::optional<TableHeader> best;
  size_t best_width = 0;
  for (const char delimiter : delimiters) {
    Cells above;
    for (size_t index = 0; index < source.lines.size() && index <= max_title_lines; ++index) {
      Cells cells = cells_of(source.lines[index].text, delimiter);
      const bool follows_row = above.size() == cells.size() && filled(above) > 1;
      const std::optional<Evidence> evidence = evidence_in(cells, follows_row, source.options);
      // Better evidence wins, then the earlier line, then the delimiter that yields more cells.
      if (evidence && (!best || std::tuple(*evidence, best->index, cells.size()) >
                                    std::tuple(best->evidence, index, best_width))) {
        best = {index, delimiter, *evidence};
        best_width = cells.size();
      }
      above = std::move(cells);
    }
  }
  return best;
}

std::optional<char> declared_delimiter(const Source& source) {
  std::string line(source.lines[0].text.substr(0, 8));
  std::erase(line, '"');
  if (line.size() != 5 || !line.starts_with("sep=") ||
      any_delimiter.find(line[4]) == std::string_view::npos) {
    return std::nullopt;
  }
  return line[4];
}

}  // namespace grille::io

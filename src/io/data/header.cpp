#include "io/data/header.h"

#include <algorithm>
#include <map>

#include "offered/io/labels.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

using Cells = std::vector<std::string>;

/// What lies below the first row in one column, apart from gaps and repeats of that row.
struct Below {
  Below(std::span<const Record> rows, size_t column) {
    std::map<std::string_view, int64_t> counts;
    for (const Record& row : rows.subspan(1)) {
      if (column >= row.cells.size() || (row.cells == rows[0].cells && row.cells.size() > 1)) continue;
      if (absence_in(row.cells[column]) != Absence::sure) ++counts[row.cells[column]];
    }
    has_first = counts.contains(rows[0].cells[column]);
    are_numerals = all_recur = !counts.empty();
    for (const auto& [cell, count] : counts) {
      are_numerals = are_numerals && parse_number(cell);
      are_words = are_words && is_word(cell);
      all_recur = all_recur && count > 1;
    }
  }

  bool has_first = false;
  bool are_numerals = false;
  bool are_words = true;
  bool all_recur = false;
};

enum class Verdict { row, doubtful, header };

/// One known name is no proof, since a label may be "gold" or "review". So the cells below it decide.
Verdict judge(std::span<const Record> rows, const DataOptions& options) {
  bool is_named = false;              // by a word that is hardly ever a label
  bool is_row = false;                // a cell recurs in its column
  bool is_sentence = false;           // a cell is one
  std::optional<bool> heads_phrases;  // of a text's name that does not recur
  const Cells& first = rows[0].cells;
  for (size_t column = 0; column < first.size(); ++column) {
    const std::string name = lower_case(first[column]);
    const Below below(rows, column);
    const Role role = role_of(name, options);
    if (name.empty()) continue;
    if (below.are_numerals || role_of(name) != role || first[column] == options.text_column ||
        (name == "text" && first.size() == 1))
      return Verdict::header;
    is_named = is_named || role == Role::id || name == "label";
    is_row = is_row || (below.has_first && (below.are_words || role != Role::text) && first.size() > 1);
    is_sentence = is_sentence || name.ends_with('.') || name.ends_with('!');
    if (role == Role::text && !below.has_first && (!below.are_words || name == "text"))
      heads_phrases = !below.are_words;
  }
  if (heads_phrases) return *heads_phrases && !is_row && !is_sentence ? Verdict::header : Verdict::doubtful;
  return is_row || (is_sentence && !is_named) ? Verdict::row : is_named ? Verdict::header : Verdict::doubtful;
}

int64_t filled(const Cells& cells) {
  return std::ssize(cells) - std::ranges::count_if(cells, &std::string::empty);
}

/// `above` is the line before, which may be a row of the same table.
std::optional<KnownNames> names_among(const Cells& cells, const Cells& above, const DataOptions& options) {
  const auto has = [&](Role role) {
    return std::ranges::any_of(
        cells, [&](const auto& cell) { return !cell.empty() && role_of(cell, options) == role; });
  };
  if (has(Role::text) && has(Role::label)) return KnownNames::text_and_label;
  if (!(has(Role::text) || has(Role::label)) || (above.size() == cells.size() && filled(above) > 1) ||
      std::ranges::any_of(cells, [](const auto& cell) { return parse_number(cell).has_value(); }))
    return std::nullopt;
  if (filled(cells) == 1) return has(Role::text) ? std::optional(KnownNames::lone) : std::nullopt;
  return has(Role::id) ? KnownNames::one_and_id : KnownNames::one;
}

}  // namespace

std::optional<TableHeader> find_header(const Source& source, std::string_view delimiters) {
  std::optional<TableHeader> best;
  size_t width = 0;
  for (const char delimiter : delimiters) {
    Cells above;
    for (size_t index = 0; index < source.lines.size() && index <= max_title_lines; ++index) {
      Cells cells = cells_of(source.lines[index].text, delimiter);
      const std::optional<KnownNames> names = names_among(cells, above, source.options);
      // Better names win, then the earlier line, then the delimiter that yields more cells.
      if (names &&
          (!best || std::tuple(*names, best->index, cells.size()) > std::tuple(best->names, index, width))) {
        best = {index, delimiter, *names};
        width = cells.size();
      }
      above = std::move(cells);
    }
  }
  if (!best) return best;
  const Line& start = source.lines[best->index];
  const Line& last = source.lines[std::min(source.lines.size() - 1, best->index + 2000)];
  const std::string_view sample(start.text.begin(), last.text.end());
  Records below = parse_records(sample, {best->delimiter}, 1);
  if (best->delimiter == '\t' && !below.fault.empty()) below = parse_records(sample, {'\t', false}, 1);
  const std::vector<Record>& rows = below.rows;
  const auto fits = [&](const Record& row) { return row.cells.size() == width; };
  const bool is_markdown =
      rows.size() > 1 &&
      trim(source.lines[best->index + 1].text).find_first_not_of("|-: ") == std::string_view::npos;
  best->heads_rows = !is_markdown && 2 * std::ranges::count_if(rows, fits) > std::ssize(rows);
  const Verdict verdict = best->names == KnownNames::text_and_label || rows.empty()
                              ? Verdict::header
                              : judge(rows, source.options);
  best->is_doubtful = verdict == Verdict::doubtful;
  return verdict == Verdict::row ? std::nullopt : best;
}

std::optional<char> declared_delimiter(const Source& source) {
  std::string line(source.lines[0].text.substr(0, 8));
  std::erase(line, '"');
  const bool declares =
      line.size() == 5 && line.starts_with("sep=") && any_delimiter.find(line[4]) != std::string_view::npos;
  return declares ? std::optional(line[4]) : std::nullopt;
}

std::optional<size_t> evident_labels(std::span<const Record> rows) {
  const auto is_pair = [](const Record& row) { return row.cells.size() == 2; };
  if (rows.empty() || !std::ranges::all_of(rows, is_pair)) return std::nullopt;
  const auto holds_labels = [&](size_t column) {
    const Below below(rows, column);
    const bool is_gap = column == 1 && absence_in(rows[0].cells[1]) == Absence::sure;
    if ((is_gap || parse_number(rows[0].cells[column])) && (below.are_numerals || rows.size() == 1))
      return true;
    return below.are_words && (below.has_first || is_gap);
  };
  const bool label_first = holds_labels(0);
  if (label_first == holds_labels(1) || parse_integer(rows[0].cells[label_first ? 1 : 0]))
    return std::nullopt;
  return label_first ? 0 : 1;
}

bool may_be_header(std::span<const Record> rows) {
  for (size_t column = 0; rows.size() > 2 && column < rows[0].cells.size(); ++column) {
    const Below below(rows, column);
    const std::string& first = rows[0].cells[column];
    if (!first.empty() && !parse_number(first) &&
        (below.are_numerals || (below.all_recur && !below.has_first)))
      return true;
  }
  return false;
}

}  // namespace grille::io

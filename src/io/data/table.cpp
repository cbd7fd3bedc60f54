#include <algorithm>

#include "io/data/header.h"
#include "io/data/headerless.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

/// How many cells there are up to the last that is not empty. Spreadsheets add empty ones.
size_t used_width(const Record& row) {
  return std::find_if_not(row.cells.rbegin(), row.cells.rend(), std::mem_fn(&std::string::empty)).base() -
         row.cells.begin();
}

/// Also a fault is a row whose cells do not line up with the first row's.
Records parse_even(const Source& source, const Line& start, Dialect dialect) {
  Records records = parse_records(source.from(start), dialect, start.number);
  if (!records.fault.empty() || records.rows.empty()) return records;
  const Record& first = records.rows[0];
  const size_t width = used_width(first);
  for (const Record& row : records.rows) {
    const bool too_long = used_width(row) > first.cells.size();
    if (!too_long && row.cells.size() >= width) continue;
    records.fault = fmt::format(
        "line {}: the row has {} cell{}, but line {} has {}. Quote any text that holds the delimiter or a "
        "line break",
        row.line, row.cells.size(), row.cells.size() == 1 ? "" : "s", first.line, first.cells.size());
    break;
  }
  return records;
}

/// Some programs quote the cells of a tab-separated file, and others take every quote for text.
Records parse_tabs(const Source& source, const Line& start) {
  Records quoted = parse_even(source, start, {'\t'});
  if (source.text.find('"') == std::string_view::npos) return quoted;
  Records bare = parse_even(source, start, {.delimiter = '\t', .quotes = false});
  if (!bare.fault.empty()) return quoted;
  if (!quoted.fault.empty()) {
    source.observer.warn(about(source.path, "quotes are kept as text, since they do not pair up on {}",
                               quoted.fault.substr(0, quoted.fault.find(':'))));
    return bare;
  }
  if (quoted.rows.size() == bare.rows.size() || source.options.format == "csv") return quoted;
  if (source.options.format == "tsv") return bare;
  const auto parting = std::ranges::mismatch(quoted.rows, bare.rows, {}, &Record::line, &Record::line).in2;
  fail_in(source.path,
          "line {}: a quote may join lines into one cell, or be text. Pass --format csv to join them, or "
          "--format tsv to keep quotes as text.",
          parting == bare.rows.begin() ? start.number : std::prev(parting)->line);
}

std::vector<Record> rows_from(const Source& source, const Line& start, char delimiter) {
  Records records = delimiter == '\t' ? parse_tabs(source, start) : parse_even(source, start, {delimiter});
  if (!records.fault.empty()) {
    fail_in(source.path, "{}. If this is not a table, pass --format lines.", records.fault);
  }
  if (records.rows.empty()) fail_in(source.path, "the file has no rows");
  return std::move(records.rows);
}

/// Without a header to go by: the delimiter that makes the best table. Prose holds commas, so a tie goes to
/// the rarer character.
char likeliest_delimiter(const Source& source, const Line& start, std::string_view delimiters) {
  char best = delimiters[0];
  int best_score = 1;
  for (const char delimiter : delimiters) {
    const Records records = parse_even(source, start, {.delimiter = delimiter, .quotes = delimiter != '\t'});
    if (!records.fault.empty() || records.rows.empty() || records.rows[0].cells.size() < 2) continue;
    const int score = evident_columns(records.rows) ? 2 : 1;
    if (score >= best_score) std::tie(best, best_score) = std::pair(delimiter, score);
  }
  return best;
}

std::vector<Example> examples_in(std::span<const Record> rows, const Columns& columns) {
  const auto cell = [](const Record& row, std::optional<size_t> column) {
    return column && *column < row.cells.size() ? std::string_view(row.cells[*column]) : "";
  };
  std::vector<Example> examples;
  examples.reserve(rows.size());
  for (const Record& row : rows) {
    examples.push_back(example_from(cell(row, columns.text), cell(row, columns.label), row.line));
  }
  return examples;
}

std::vector<Example> read_with_header(const Source& source, std::vector<Record> rows) {
  const Record header = std::move(rows[0]);
  rows.erase(rows.begin());
  const Columns columns = choose_columns(header.cells, source, header.line);
  // In a single column, a row that equals the header may just be that word.
  const auto repeats_header = [&](const Record& row) {
    return used_width(row) > 1 && row.cells == header.cells;
  };
  const auto sorted = [](std::vector<std::string> cells) {
    std::ranges::sort(cells);
    return cells;
  };
  const std::vector<std::string> names = sorted(header.cells);
  for (const Record& row : rows) {
    if (row.cells.size() == names.size() && std::ranges::binary_search(names, row.cells[0]) &&
        row.cells != header.cells && sorted(row.cells) == names)
      fail_in(source.path,
              "line {}: the header comes again in another order. Give all rows one order of columns.",
              row.line);
  }
  if (const auto again = std::ranges::find_if(rows, repeats_header); again != rows.end()) {
    source.observer.warn(
        about(source.path, "skipped repeats of the header, the first on line {}", again->line));
    std::erase_if(rows, repeats_header);
  }
  return examples_in(rows, columns);
}

std::vector<Example> read_without_header(const Source& source, const std::vector<Record>& rows) {
  const DataOptions& options = source.options;
  if (options.text_column.empty() && options.label_column.empty()) {
    if (const std::optional<Columns> columns = evident_columns(rows)) return examples_in(rows, *columns);
    fail_in(
        source.path,
        "line {}: cannot tell which of {} is the text. Pass --text-column with its name, or with its number "
        "if there is no header.",
        rows[0].line, quote_all(rows[0].cells));
  }
  // Names that are not numbers were not found above, so this lists what there is.
  const auto is_name = [](const std::string& option) { return !option.empty() && !parse_integer(option); };
  if (is_name(options.text_column) || is_name(options.label_column)) return read_with_header(source, rows);
  std::vector<std::string> numbers;
  while (numbers.size() < rows[0].cells.size()) numbers.push_back(std::to_string(numbers.size() + 1));
  const Columns columns = choose_columns(numbers, source, rows[0].line);
  if (may_be_header(rows))
    source.observer.warn(about(
        source.path, "line {} is read as a row. If it is a header, give the columns by name.", rows[0].line));
  return examples_in(rows, columns);
}

}  // namespace

std::vector<Example> read_table(const Source& source, std::string_view delimiters) {
  const std::optional<char> declared = declared_delimiter(source);
  if (declared) delimiters = {&*declared, 1};
  const size_t first = declared ? 1 : 0;
  if (first == source.lines.size()) return {};
  if (const std::optional<TableHeader> header = find_header(source, delimiters)) {
    if (header->index > first) warn_of_title(source, header->index);
    return read_with_header(source, rows_from(source, source.lines[header->index], header->delimiter));
  }
  const Line& start = source.lines[first];
  return read_without_header(source,
                             rows_from(source, start, likeliest_delimiter(source, start, delimiters)));
}

}  // namespace grille::io

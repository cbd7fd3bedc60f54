#include <algorithm>

#include "io/data/header.h"
#include "offered/io/labels.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

/// How many cells there are up to the last that is not empty. Spreadsheets add empty ones.
size_t used_width(const Record& row) {
  return std::find_if_not(row.cells.rbegin(), row.cells.rend(), std::mem_fn(&std::string::empty)).base() -
         row.cells.begin();
}

/// The rows of a table's next block; none at its end.
using MoreRows = std::function<std::vector<Record>()>;

/// Also a fault is a row whose cells do not line up with the first row's, which may lie in an `earlier`
/// block.
Records parse_even(const Source& source, const Line& start, Dialect dialect,
                   const Record* earlier = nullptr) {
  Records records = parse_records(source.from(start), dialect, start.number);
  if (!records.fault.empty() || records.rows.empty()) return records;
  const Record& first = earlier != nullptr ? *earlier : records.rows[0];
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
Records parse_tabs(const Source& source, const Line& start, const Record* earlier) {
  Records quoted = parse_even(source, start, {'\t'}, earlier);
  if (source.text.find('"') == std::string_view::npos) return quoted;
  Records bare = parse_even(source, start, {.delimiter = '\t', .quotes = false}, earlier);
  if (!bare.fault.empty()) return quoted;
  if (!quoted.fault.empty()) {
    source.warn("quotes are kept as text, since they do not pair up on {}",
                quoted.fault.substr(0, quoted.fault.find(':')));
    return bare;
  }
  if (quoted.rows.size() == bare.rows.size() || source.options.format == "csv") return quoted;
  if (source.options.format == "tsv") return bare;
  const auto parting = std::ranges::mismatch(quoted.rows, bare.rows, {}, &Record::line, &Record::line).in2;
  fail_in(source.path,
          "line {}: a quote may join lines into one cell, or be text. Pass {} to join them, or {} to keep "
          "quotes as text.",
          parting == bare.rows.begin() ? start.number : std::prev(parting)->line, option("format", "csv"),
          option("format", "tsv"));
}

std::vector<Record> rows_from(Source& source, size_t first, char delimiter, const Record* earlier = nullptr) {
  // A block may end inside a quoted cell.
  while (source.purpose == Purpose::streamed_examples &&
         parse_records(source.from(source.lines[first]), {delimiter}, 1).is_open && source.extend()) {
  }
  const Line& start = source.lines[first];
  Records records = delimiter == '\t' ? parse_tabs(source, start, earlier)
                                      : parse_even(source, start, {delimiter}, earlier);
  if (!records.fault.empty()) {
    fail_in(source.path, "{}. If this is not a table, pass {}.", records.fault, option("format", "lines"));
  }
  if (records.rows.empty() && earlier == nullptr) fail_in(source.path, "the file has no rows");
  return std::move(records.rows);
}

/// Without a header to go by: the delimiter that makes the best table. Prose holds commas, so a tie goes to
/// the rarer character.
char likeliest_delimiter(const Source& source, const Line& start, std::string_view delimiters) {
  char best = delimiters[0];
  int best_score = 1;
  for (const char delimiter : delimiters) {
    const Records records = parse_even(source, start, {.delimiter = delimiter, .quotes = delimiter != '\t'});
    const bool may_go_on = records.is_open && source.purpose == Purpose::streamed_examples;
    if ((!records.fault.empty() && !may_go_on) || records.rows.empty() || records.rows[0].cells.size() < 2)
      continue;
    const int score = evident_labels(records.rows) ? 2 : 1;
    if (score >= best_score) std::tie(best, best_score) = std::pair(delimiter, score);
  }
  return best;
}

void visit_rows(std::vector<Record> rows, const MoreRows& more, Columns columns, const VisitExample& visit) {
  if (rows.empty()) rows = more();
  for (; !rows.empty(); rows = more()) {
    for (const Record& row : rows) {
      const auto cell = [&](std::optional<size_t> column) {
        return column && *column < row.cells.size() ? row.cells[*column] : "";
      };
      columns.see(cell, row.line);
      Example example{cell(columns.text), label_of(cell(columns.label)), row.line, {}, cell(columns.pair)};
      for (const auto& [name, column] : columns.more) example.columns[name] = cell(column);
      visit(std::move(example));
    }
  }
  columns.finish();
}

void read_with_header(const Source& source, std::vector<Record> rows, const MoreRows& more,
                      const VisitExample& visit) {
  const Record header = std::move(rows[0]);
  rows.erase(rows.begin());
  bool has_warned = false;
  const auto repeats_header = [&](const Record& row) {
    // In a single column, a row that equals the header may just be that word.
    if (used_width(row) < 2 || std::ranges::count(header.cells, row.cells[0]) == 0 ||
        !std::ranges::is_permutation(row.cells, header.cells))
      return false;
    if (row.cells != header.cells)
      fail_in(source.path, "line {}: the header comes again in another order. Give all rows one order.",
              row.line);
    if (!std::exchange(has_warned, true))
      source.warn("skipped repeats of the header, the first on line {}", row.line);
    return true;
  };
  std::erase_if(rows, repeats_header);
  const MoreRows without_repeats = [&] {
    std::vector<Record> next = more();
    while (std::erase_if(next, repeats_header) > 0 && next.empty()) next = more();
    return next;
  };
  visit_rows(std::move(rows), without_repeats, {header.cells, source, header.line}, visit);
}

void read_without_header(const Source& source, std::vector<Record> rows, const MoreRows& more,
                         const VisitExample& visit) {
  const std::string given =
      source.options.text_column + source.options.label_column + source.options.pair_column;
  if (given.find_first_not_of("0123456789") != std::string::npos)
    return read_with_header(source, std::move(rows), more, visit);
  std::vector<std::string> names;
  for (int number = rows[0].cells[0].empty() ? -1 : 0; names.size() < rows[0].cells.size(); ++number)
    names.push_back(number < 0 ? "" : std::to_string(number));
  if (names == rows[0].cells && rows.size() > 1) {
    source.warn("skipped line {}, pandas' header for columns without names.", rows[0].line);
    rows.erase(rows.begin());
  }
  names.clear();
  while (names.size() < rows[0].cells.size()) names.push_back(std::to_string(names.size() + 1));
  if (const std::optional<size_t> labels = given.empty() ? evident_labels(rows) : std::nullopt) {
    names[*labels] = "label";
  } else if (given.empty()) {
    fail_in(source.path,
            "line {}: cannot tell which of {} is the text. Pass {} with its name, or with its number if "
            "there is no header.",
            rows[0].line, quote_all(rows[0].cells), option("text_column"));
  } else if (may_be_header(rows)) {
    source.warn("line {} is read as a row. If it is a header, give the columns by name.", rows[0].line);
  }
  Columns columns(names, source, rows[0].line);
  visit_rows(std::move(rows), more, std::move(columns), visit);
}

/// The text may hold the separator too, so the cut is the one nearest to the label.
std::vector<Record> pipes_from(const Source& source, size_t first, bool label_first) {
  std::vector<Record> rows;
  for (const auto& [text, number] : std::span(source.lines).subspan(first)) {
    const size_t at = label_first ? text.find(pipes) : text.rfind(pipes);
    if (at == std::string_view::npos)
      fail_in(source.path, "line {}: expected 'label ||| text', but found {}. For plain text, pass {}.",
              number, quote(text), option("format", "lines"));
    if (trim(text) != pipes)
      rows.push_back(
          {{std::string(trim(text.substr(0, at))), std::string(trim(text.substr(at + 3)))}, number});
  }
  return rows;
}

void read_pipes(Source& source, size_t first, bool has_header, const VisitExample& visit) {
  const std::string_view start = source.lines[first].text;
  const bool label_first = !has_header || role_of(start.substr(0, start.find(pipes))) == Role::label;
  std::vector<Record> rows = pipes_from(source, first, label_first);
  if (!has_header) rows.insert(rows.begin(), Record{{"label", "text"}});
  const auto is_phrase = [](const Record& row) { return row.cells[0].find(' ') != std::string::npos; };
  if (!has_header && source.purpose == Purpose::corpus && std::ranges::any_of(rows, is_phrase))
    source.warn("what stands before ||| is taken for a label, and not read. {} keeps it.",
                option("format", "lines"));
  const auto looks_swapped = [](const Record& row) {
    return parse_integer(row.cells[1]) && !parse_integer(row.cells[0]);
  };
  if (!has_header && source.options.format.empty() && rows.size() > 1 &&
      std::all_of(rows.begin() + 1, rows.end(), looks_swapped))
    fail_in(source.path,
            "line {}: the labels seem to follow the texts. Add the header 'text ||| label', or pass {} if "
            "they do not.",
            rows[1].line, option("format", "pipes"));
  const MoreRows more = [&] {
    std::vector<Record> next;
    while (next.empty() && source.next_block()) next = pipes_from(source, 0, label_first);
    return next;
  };
  read_with_header(source, std::move(rows), more, visit);
}

}  // namespace

void read_table(Source& source, std::string_view format, const VisitExample& visit) {
  const std::optional<char> declared = format == "pipes" ? std::nullopt : declared_delimiter(source);
  const std::string_view delimiters = declared            ? std::string_view(&*declared, 1)
                                      : format == "pipes" ? "|"
                                      : format == "tsv"   ? "\t"
                                                          : any_delimiter;
  std::optional<TableHeader> header = find_header(source, delimiters);
  if (format == "pipes" && header && header->names < KnownNames::text_and_label) header.reset();
  const size_t first = header ? header->index : declared ? 1 : 0;
  if (first == source.lines.size()) return;
  const Line& start = source.lines[first];
  if (first > (declared ? 1 : 0))
    source.warn(
        "skipped {} line{} above the header on line {}, starting with {}. If that is no header, pass {}.",
        first, first == 1 ? "" : "s", start.number, quote(source.lines[0].text), option("format", "lines"));
  if (header && header->is_doubtful)
    source.warn("line {}: {} is read as the header. If it is a row, put one such as text,label above it.",
                start.number, quote(start.text));
  if (format == "pipes") return read_pipes(source, first, header.has_value(), visit);
  const char delimiter = header ? header->delimiter : likeliest_delimiter(source, start, delimiters);
  std::vector<Record> rows = rows_from(source, first, delimiter);
  const MoreRows more = [&, earlier = rows[0]] {
    std::vector<Record> next;
    while (next.empty() && source.next_block()) next = rows_from(source, 0, delimiter, &earlier);
    return next;
  };
  (header ? read_with_header : read_without_header)(source, std::move(rows), more, visit);
}

}  // namespace grille::io

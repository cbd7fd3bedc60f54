#include <algorithm>

#include "grille/io/file.h"
#include "io/data/header.h"
#include "io/data/headerless.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

using Evidence = TableHeader::Evidence;

/// Whether the line has the separator, after something that could be a label.
bool is_pipes_row(const Line& line) {
  const std::string_view label = line.text.substr(0, line.text.find(pipes));
  return label.size() < line.text.size() && label.size() <= 64 &&
         trim(label).find_first_of(",;\t\"") == std::string_view::npos;
}

bool in_half_of_lines(const Source& source, bool (*test)(const Line&)) {
  return 2 * std::ranges::count_if(source.lines, test) >= std::ssize(source.lines);
}

/// Throws if the lines could as well be a table, and warns if that is only possible.
void check_not_a_table(const Source& source, const std::optional<TableHeader>& header) {
  if (source.lines.size() < 2) return;
  for (const char delimiter : std::string_view("\t;,")) {
    const auto has_delimiter = [&](const Line& line) {
      return line.text.find(delimiter) != std::string_view::npos;
    };
    if (!std::ranges::all_of(source.lines, has_delimiter)) continue;
    const std::string_view first = source.lines[0].text;
    const auto has_number_cell = [&](const Line& line) {
      return parse_whole_number(trim(line.text.substr(0, line.text.find(delimiter)))) ||
             parse_whole_number(trim(line.text.substr(line.text.rfind(delimiter) + 1)));
    };
    const std::string message = about(
        source.path, "line {}: {} could be text or a row of a table. Pass --format lines or --format {}.",
        source.lines[0].number, quote(first), delimiter == '\t' ? "tsv" : "csv");
    const bool named = header && header->index == 0 && header->evidence == Evidence::one_name;
    // From the second line, since the first may be a header with unusual names.
    const auto body = std::span(source.lines).subspan(source.lines.size() > 2 ? 1 : 0);
    if (named || std::ranges::all_of(body, has_number_cell)) throw Error(message);
    const std::vector<Record> rows = parse_records(source.text, {delimiter, delimiter != '\t'}, 1).rows;
    const auto ends_in_word = [&](const Record& row) {
      return row.cells.size() == rows[0].cells.size() &&
             (is_word(row.cells.front()) || is_word(row.cells.back()));
    };
    if (evident_columns(rows) || (delimiter != ',' && std::ranges::all_of(rows, ends_in_word))) {
      return source.observer.warn(message + " It is read as text.");
    }
  }
}

/// For a name such as .txt, which says nothing. Only a header makes a table, since prose has commas too.
std::string_view format_by_contents(const Source& source) {
  if (starts_as_json(source.text)) return "jsonl";
  const std::optional<TableHeader> header = find_header(source, any_delimiter);
  const bool has_header = header && header->evidence >= Evidence::one_name_and_id;
  if (has_header && !has_pipes(source.lines[header->index])) return "csv";
  if (in_half_of_lines(source, is_pipes_row)) return "pipes";
  if (has_header && is_pipes_row(source.lines[header->index])) return "pipes";  // under a long title
  const bool has_options = !source.options.text_column.empty() || !source.options.label_column.empty();
  if (has_options || declared_delimiter(source)) return "csv";

  if (const auto line = std::ranges::find_if(source.lines, has_pipes); line != source.lines.end()) {
    const std::string message =
        about(source.path,
              "line {}: {} could be text or a label and a text. Pass --format lines or --format pipes.",
              line->number, quote(line->text));
    if (in_half_of_lines(source, has_pipes)) throw Error(message);
    source.observer.warn(message + " It is read as text.");
  }
  const auto is_json = [](const Line& line) { return starts_as_json(line.text); };
  if (in_half_of_lines(source, is_json))
    fail_in(source.path, "line {}: {} stands above JSON Lines. Delete it, or pass --format lines.",
            source.lines[0].number, quote(source.lines[0].text));
  check_not_a_table(source, header);
  return "lines";
}

}  // namespace

bool starts_as_json(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[')) text = trim(text.substr(1));
  if (!text.starts_with('{')) return false;
  text = trim(text.substr(1));
  // Python's repr of a dictionary is no JSON, but calling it prose would hide the mistake.
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  const size_t key_end = text.find(text[0], 1);
  return key_end != std::string_view::npos && trim(text.substr(key_end + 1)).starts_with(':');
}

bool has_labelled_rows(const Source& source) {
  const std::optional<TableHeader> header = find_header(source, any_delimiter);
  return (header && header->evidence == Evidence::both_names) || in_half_of_lines(source, is_pipes_row);
}

std::string_view detect_format(const Source& source) {
  const std::string extension = extension_of(source.path);
  if (is_one_of(extension, ".jsonl .ndjson .json")) return "jsonl";
  if (!is_one_of(extension, ".csv .tsv .tab")) return format_by_contents(source);
  if (starts_as_json(source.text)) return "jsonl";
  if (std::ranges::all_of(source.lines, is_pipes_row)) return "pipes";
  // A header shows the delimiter better than the name does.
  const std::optional<TableHeader> header = find_header(source, any_delimiter);
  const bool has_header = header && header->evidence > Evidence::lone_name;
  return extension == ".csv" || has_header ? "csv" : "tsv";
}

}  // namespace grille::io

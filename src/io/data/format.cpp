#include <algorithm>

#include "grille/io/file.h"
#include "io/data/header.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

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

/// Whether the line has the separator, after something that could be a label.
bool is_pipes_row(const Line& line) {
  const std::string_view label = line.text.substr(0, line.text.find(pipes));
  return label.size() < line.text.size() && label.size() <= 64 &&
         trim(label).find_first_of(",;\t\"") == std::string_view::npos;
}

bool in_half_of_lines(const Source& source, bool (*test)(const Line&)) {
  return 2 * std::ranges::count_if(source.lines, test) >= std::ssize(source.lines);
}

/// Why plain lines could be rows of something else.
struct Doubt {
  Message message;
  bool is_likely = false;
};

std::optional<Doubt> doubt_about(const Source& source, const std::optional<TableHeader>& header) {
  const auto either = [](const Line& line, std::string_view kind, std::string_view format) {
    return compose("line {}: {} could be text or {}. Pass {} or {}.", line.number, quote(line.text), kind,
                   option("format", "lines"), option("format", format));
  };
  const std::span<const Line> lines = source.lines;
  if (const auto line = std::ranges::find_if(lines, has_pipes); line != lines.end())
    return Doubt{either(*line, "a label and a text", "pipes"), in_half_of_lines(source, has_pipes)};
  if (in_half_of_lines(source, [](const Line& line) { return starts_as_json(line.text); }))
    return Doubt{compose("line {}: {} stands above JSON Lines. Delete it, or pass {}.", lines[0].number,
                         quote(lines[0].text), option("format", "lines")),
                 true};
  for (const char delimiter : std::string_view("\t;,")) {
    const auto lacks_it = [&](const Line& line) {
      return line.text.find(delimiter) == std::string_view::npos;
    };
    if (lines.size() < 2 || std::ranges::any_of(lines, lacks_it)) continue;
    const auto ends_in = [&](auto is_label) {
      // From the second line, since the first may be a header with unusual names.
      return std::ranges::all_of(lines.subspan(lines.size() > 2 ? 1 : 0), [&](const Line& line) {
        return is_label(trim(line.text.substr(0, line.text.find(delimiter)))) ||
               is_label(trim(line.text.substr(line.text.rfind(delimiter) + 1)));
      });
    };
    const bool is_likely =
        (header && header->index == 0 && header->names > KnownNames::lone) || ends_in(parse_whole_number);
    if (is_likely || (delimiter != ',' && ends_in(is_word)) ||
        evident_labels(parse_records(source.text, {delimiter, delimiter != '\t'}, 1).rows))
      return Doubt{either(lines[0], "a row of a table", delimiter == '\t' ? "tsv" : "csv"), is_likely};
  }
  return std::nullopt;
}

/// For a name such as .txt, which says nothing. Only a header makes a table, since prose has commas too.
std::string_view format_by_contents(const Source& source) {
  if (source.purpose == Purpose::parted_text) return "text";
  const bool is_corpus = source.purpose == Purpose::corpus;
  const std::optional<TableHeader> header = find_header(source, any_delimiter);
  if (header && header->heads_rows &&
      header->names >= (is_corpus ? KnownNames::text_and_label : KnownNames::one_and_id))
    return has_pipes(source.lines[header->index]) ? "pipes" : "csv";
  if (in_half_of_lines(source, is_pipes_row)) return "pipes";
  if (!(source.options.text_column + source.options.label_column + source.options.pair_column).empty())
    return "csv";
  if (!is_corpus && declared_delimiter(source)) return "csv";
  const std::optional<Doubt> doubt = doubt_about(source, header);
  if (doubt && is_corpus) {
    source.warn("it could hold rows with columns, and is read as running text. {} settles it.",
                option("format"));
  } else if (doubt) {
    if (doubt->is_likely) fail_in(source.path, "{}", doubt->message);
    source.warn("{} It is read as text.", doubt->message);
  }
  return is_corpus ? "text" : "lines";
}

std::string_view detect_format(const Source& source) {
  const std::string extension = extension_of(uncompressed_name(source.path));
  if (is_one_of(extension, ".jsonl .ndjson .json") || starts_as_json(source.text)) return "jsonl";
  if (!is_one_of(extension, ".csv .tsv .tab")) return format_by_contents(source);
  if (std::ranges::all_of(source.lines, is_pipes_row)) return "pipes";
  // A header shows the delimiter better than the name does.
  const std::optional<TableHeader> header = find_header(source, any_delimiter);
  return extension == ".csv" || (header && header->names > KnownNames::lone) ? "csv" : "tsv";
}

}  // namespace

std::string_view format_of(const Source& source) {
  const DataOptions& options = source.options;
  if (source.reader.input().is_converted() && !(options.format + options.encoding).empty())
    fail_in(source.path, "neither {} nor {} applies to Parquet or Arrow.", option("format"),
            option("encoding"));
  const std::string_view format = options.format.empty() ? detect_format(source) : options.format;
  if (!is_one_of(format, "pipes jsonl csv tsv lines") &&
      (format != "text" || source.purpose < Purpose::corpus))
    fail_in(source.path, "{} {} is unknown. Use pipes, jsonl, csv, tsv or lines.", option("format"),
            quote(format));
  if (is_one_of(format, "text lines pipes") && !(options.text_column + options.label_column).empty())
    fail_in(source.path, "{} and {} do not apply to the format '{}'. Drop them, or pass {}.",
            option("text_column"), option("label_column"), format, option("format"));
  if (is_one_of(format, "text lines pipes") && !options.pair_column.empty())
    fail_in(source.path, "the format '{}' has no column for {}.", format, option("pair_column"));
  return format;
}

}  // namespace grille::io

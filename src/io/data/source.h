#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "grille/io/data_file.h"

namespace grille::io {

struct Line {
  std::string_view text;  // without its line end, except from for_each_line
  int64_t number = 0;
};

/// The lines that are not blank.
std::vector<Line> lines_with_text(std::string_view text);

/// A decoded data file, and what the caller asked for.
struct Source {
  const std::filesystem::path& path;
  const DataOptions& options;
  const Observer& observer;
  std::string_view text;
  std::vector<Line> lines;  // those that are not blank; there is at least one

  /// The text from the start of `line` to the end of the file.
  std::string_view from(const Line& line) const { return text.substr(line.text.data() - text.data()); }
};

constexpr std::string_view pipes = "|||";

inline bool has_pipes(const Line& line) {
  return line.text.find(pipes) != std::string_view::npos;
}

/// How many lines that are not blank may stand above a header.
constexpr size_t max_title_lines = 20;

/// Tells the user that the first `count` lines are not read.
void warn_of_title(const Source& source, size_t count);

/// An example from two cells. Both are trimmed, and an empty label is no label.
Example example_from(std::string_view text, std::string_view label, int64_t line);

bool starts_as_json(std::string_view text);

/// Whether it is plainly no running text: it has a header of texts and labels, or `label ||| text` lines.
bool has_labelled_rows(const Source& source);

/// One of the names that `DataOptions::format` takes.
std::string_view detect_format(const Source& source);

std::vector<Example> read_pipes(const Source& source);
std::vector<Example> read_json_rows(const Source& source);
/// `delimiters` are those that the table may use, with the usual one first.
std::vector<Example> read_table(const Source& source, std::string_view delimiters);

constexpr std::string_view any_delimiter = ",;\t|";

}  // namespace grille::io

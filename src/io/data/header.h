#pragma once

#include <optional>
#include <string_view>

#include "io/data/columns.h"
#include "io/data/records.h"

/// Whether a table has a header, and what its columns hold if not.
namespace grille::io {

constexpr std::string_view any_delimiter = ",;\t|";
constexpr std::string_view pipes = "|||";
/// How many lines that are not blank may stand above a header.
constexpr size_t max_title_lines = 20;

inline bool has_pipes(const Line& line) {
  return line.text.find(pipes) != std::string_view::npos;
}

/// The known names that a line has, the least telling first.
enum class KnownNames { lone, one, one_and_id, text_and_label };

struct TableHeader {
  size_t index = 0;  // into the source's lines
  char delimiter = ',';
  KnownNames names = KnownNames::lone;
  bool is_doubtful = false;  // nothing below it shows that it is no row
  bool heads_rows = false;   // most of what follows has its cells
};

/// The line near the top, and the delimiter, that best name a text and a label column.
std::optional<TableHeader> find_header(const Source& source, std::string_view delimiters);

/// The delimiter that Excel's first line "sep=;" names, if the file has that line.
std::optional<char> declared_delimiter(const Source& source);

/// The column of labels in a table of two, if just one looks like it from the first row on: numerals, or
/// single words of which the first comes again.
std::optional<size_t> evident_labels(std::span<const Record> rows);

/// Whether the first row has a name above a column of numerals, or of values that all recur.
bool may_be_header(std::span<const Record> rows);

}  // namespace grille::io

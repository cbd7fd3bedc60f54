#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace grille::io {

/// As many as a spreadsheet has.
constexpr size_t max_columns = 16384;

struct Record {
  std::vector<std::string> cells;
  int64_t line = 0;
};

struct Records {
  std::vector<Record> rows;  // without those whose cells are all empty
  std::string fault;         // "line 3: ...", if parsing stopped there
  bool is_open = false;      // the text ends inside a quoted cell
};

struct Dialect {
  char delimiter = ',';
  bool quotes = true;  // whether a cell may be quoted, as in RFC 4180
  bool trims = true;
};

Records parse_records(std::string_view text, Dialect dialect, int64_t first_line);

/// The cells of one line, as far as they can be read.
std::vector<std::string> cells_of(std::string_view line, char delimiter);

}  // namespace grille::io

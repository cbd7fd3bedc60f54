#include "io/data/records.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL;

/// libcsv, fed line by line so that each row knows where it starts.
class Parser {
 public:
  Parser(Dialect dialect, int64_t first_line)
      : line_(first_line), trims_(dialect.trims), row_{.line = first_line} {
    csv_init(&parser_, strict);
    csv_set_delim(&parser_, dialect.delimiter);
    csv_set_quote(&parser_, dialect.quotes ? '"' : '\0');
    csv_set_space_func(&parser_, [](unsigned char c) { return c == ' ' ? 1 : 0; });
    if (!trims_) csv_set_space_func(&parser_, [](unsigned char) { return 0; });
  }
  ~Parser() { csv_free(&parser_); }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;

  Records parse(std::string_view text) {
    // The buffer grows by this step, so it keeps to a few hundred steps however long a cell is.
    csv_set_blk_size(&parser_, std::max<size_t>(text.size() / 256, 256));
    for (; !text.empty() && result_.fault.empty(); ++line_) {
      const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      is_empty_text_ = trim(line) == R"("")";
      feed_line(line);
      text.remove_prefix(line.size());
    }
    result_.is_open = csv_fini(&parser_, on_cell, on_row, this) != 0 && result_.fault.empty();
    if (result_.is_open) stop("a quote opens in this row and never closes");
    return std::move(result_);
  }

  Record& unfinished_row() { return row_; }

 private:
  size_t feed(std::string_view text) {
    return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this);
  }

  void feed_line(std::string_view line) {
    while (true) {
      line.remove_prefix(feed(line));
      if (line.empty()) return;
      if (csv_error(&parser_) != CSV_EPARSE) return stop("a cell does not fit in memory");
      if (parser_.quoted != 0) {
        return stop(
            fmt::format("a quoted cell goes on after its closing quote{}. Write a quote inside one as \"\"",
                        line_ == row_.line ? "" : fmt::format(" on line {}", line_)));
      }
      // A quote in the middle of a bare cell, as in 5" disk, can only be text.
      csv_set_opts(&parser_, CSV_REPALL_NL);
      line.remove_prefix(feed(line.substr(0, 1)));
      csv_set_opts(&parser_, strict);
    }
  }

  void stop(std::string_view cause) {
    if (result_.fault.empty()) result_.fault = fmt::format("line {}: {}", row_.line, cause);
  }

  static void on_cell(void* data, size_t size, void* context) {
    auto& self = *static_cast<Parser*>(context);
    if (self.row_.cells.size() < max_columns) {
      const std::string_view cell(static_cast<const char*>(data), size);
      self.row_.cells.emplace_back(self.trims_ ? trim(cell) : cell);
    } else if (self.result_.fault.empty()) {
      self.stop(fmt::format("the row has more than the limit of {} cells", max_columns));
    }
  }

  static void on_row(int /*terminator*/, void* context) {
    auto& self = *static_cast<Parser*>(context);
    Record row = std::exchange(self.row_, {.line = self.line_ + 1});
    if (self.is_empty_text_ || !std::ranges::all_of(row.cells, &std::string::empty))
      self.result_.rows.push_back(std::move(row));
  }

  csv_parser parser_{};
  int64_t line_;
  bool trims_;
  bool is_empty_text_ = false;  // as pandas writes one in a table of one column
  Record row_;
  Records result_;
};

}  // namespace

Records parse_records(std::string_view text, Dialect dialect, int64_t first_line) {
  return Parser(dialect, first_line).parse(text);
}

std::vector<std::string> cells_of(std::string_view line, char delimiter) {
  Parser parser({delimiter}, 1);
  Records records = parser.parse(line);
  return std::move(records.rows.empty() ? parser.unfinished_row().cells : records.rows[0].cells);
}

}  // namespace grille::io

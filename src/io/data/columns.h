#pragma once

#include "io/data/source.h"

namespace grille::io {

constexpr std::string_view pandas_advice = R"( pandas writes rows with orient="records".)";

/// With a column's name after it: where the reader of Parquet puts the names of that column's numbers.
constexpr std::string_view class_names_key = "__names_of_";

enum class Role { text, label, id, unknown };

/// What a header or JSON key stands for, by the options or by the usual names, in any case.
Role role_of(std::string_view name, const DataOptions& options = {});

/// Whether a cell could be a label's name.
inline bool is_word(std::string_view cell) {
  return !cell.empty() && cell.size() <= 32 && cell.find(' ') == std::string_view::npos;
}

/// Which columns are read, and what the user should know of the others.
class Columns {
 public:
  /// Picks among the `names`, or says which flag would. If they are `numbered`, an option may count from 1.
  Columns(std::vector<std::string> names, const Source& source, int64_t line, bool numbered = true);

  /// Looks in one row for text that the chosen column would hide.
  void see(const std::function<std::string(size_t)>& cell, int64_t line);
  /// Warns of that, and of labels that may have been missed.
  void finish() const;

  std::vector<std::string> names;
  size_t text = 0;
  std::optional<size_t> label;
  std::optional<size_t> pair;
  std::map<std::string, size_t> more;  // by the names that the options have
  std::vector<std::string> unread;

 private:
  using Indices = std::vector<size_t>;
  Indices where(const std::function<bool(const std::string&)>& matches) const;
  std::optional<size_t> take_one(const Indices& candidates, std::string_view what);
  std::optional<size_t> take_given(const std::string& given, std::string_view what, bool numbered);

  const Source* source_;
  int64_t line_;
  Indices left_;    // not chosen
  Indices rivals_;  // of those, what might hold text, unless the text's column was named
};

}  // namespace grille::io

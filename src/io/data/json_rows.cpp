#include "io/data/json_rows.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "io/data/columns.h"
#include "io/data/encoding.h"
#include "io/data/records.h"
#include "io/json_file.h"
#include "io/message.h"
#include "io/strings.h"

namespace grille::io {
namespace {

/// The length of the JSON value that `text` starts with, judged by its brackets and quotes alone.
size_t value_length(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    if (c == '\n' && (in_string || depth == 0)) return index;
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++index;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '"' ? depth == 0 : (c == '}' || c == ']') && --depth <= 0) {
      return index + 1;
    }
  }
  return text.size();
}

/// The rows' texts: one to a line or spread over several, bare or inside one array.
std::vector<Line> split_rows(const Source& source) {
  std::string_view rest = trim(source.text);
  int64_t line = source.lines[0].number;
  if (rest.starts_with('[') && value_length(rest) == rest.size()) {
    if (!rest.ends_with(']')) {
      fail_in(source.path, "line {}: the JSON array that opens here never closes", line);
    }
    rest = rest.substr(1, rest.size() - 2);
  }
  std::vector<Line> rows;
  while (!rest.empty()) {
    const size_t gap = std::min(rest.find_first_not_of(" \t\n,"), rest.size());
    const std::string_view piece = rest.substr(0, gap > 0 ? gap : value_length(rest));
    if (gap == 0 && !trim(piece).empty()) rows.push_back({piece, line});
    line += std::ranges::count(piece, '\n');
    rest.remove_prefix(piece.size());
  }
  return rows;
}

nlohmann::json parse_row(const Line& row, const Source& source) {
  nlohmann::json value = parse_json(row.text, source.path, RepeatedKeys::refuse, row.number);
  if (value.is_string()) return {{"text", std::move(value)}};
  if (!value.is_object()) {
    fail_in(source.path, "line {}: expected a JSON object, not {}. For plain text, pass --format lines.",
            row.number, quote(row.text));
  }
  return value;
}

/// The keys of all rows, so that one choice of columns holds for the whole file.
std::vector<std::string> keys_of(std::span<const Line> rows, const Source& source) {
  std::set<std::string> keys;
  for (const Line& row : rows) {
    const nlohmann::json value = parse_row(row, source);
    for (auto item = value.begin(); item != value.end(); ++item) keys.insert(item.key());
    if (keys.size() > max_columns) {
      fail_in(source.path, "line {}: the rows have more than the limit of {} keys", row.number, max_columns);
    }
  }
  return {keys.begin(), keys.end()};
}

std::string label_in(const nlohmann::json& value, const std::string& key, const Source& source,
                     int64_t line) {
  const auto label = value.find(key);
  if (label == value.end() || label->is_null()) return {};
  if (label->is_structured()) {
    fail_in(source.path, "line {}: {} is an {}, not one label. Choose another key with --label-column.", line,
            quote(key), label->type_name());
  }
  return label->is_string() ? label->get<std::string>() : label->dump();
}

}  // namespace

void for_each_json_row(const std::filesystem::path& path, const std::string& encoding,
                       const Observer& observer,
                       const std::function<void(const nlohmann::json&, int64_t)>& visit) {
  const std::string text = read_text(path, encoding, observer);
  if (!starts_as_json(text)) fail_in(path, "expected JSON Lines, with one object on each line");
  const DataOptions options;
  const std::string_view rows = trim(text);
  const Source source{path,
                      options,
                      observer,
                      rows,
                      {{rows, 1 + std::count(std::string_view(text).begin(), rows.begin(), '\n')}}};
  for (const Line& row : split_rows(source)) visit(with_lower_keys(parse_row(row, source)), row.number);
}

std::vector<Example> read_json_rows(const Source& source) {
  const std::vector<Line> rows = split_rows(source);
  if (rows.empty()) return {};
  const std::vector<std::string> keys = keys_of(rows, source);
  for (const std::string& option : {source.options.text_column, source.options.label_column}) {
    if (parse_integer(option) && !std::ranges::binary_search(keys, option)) {
      fail_in(source.path, "JSON keys have no numbers. Name one of {}.", quote_all(keys));
    }
  }
  const Columns columns = choose_columns(keys, source, rows[0].number);
  std::vector<Example> examples;
  for (const Line& row : rows) {
    const nlohmann::json value = parse_row(row, source);
    const auto text = value.find(keys[columns.text]);
    if (text == value.end() || !text->is_string()) {
      fail_in(source.path, "line {}: {} is {}. Mend the row, or choose another key with --text-column.",
              row.number, quote(keys[columns.text]), text == value.end() ? "missing" : "not a string");
    }
    const std::string label = columns.label ? label_in(value, keys[*columns.label], source, row.number) : "";
    examples.push_back(example_from("", label, row.number));
    examples.back().text = text->get<std::string>();  // JSON says exactly where a text ends
  }
  return examples;
}

}  // namespace grille::io

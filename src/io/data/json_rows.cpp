#include "io/data/json_rows.h"

#include <algorithm>
#include <set>

#include "io/data/columns.h"
#include "io/data/records.h"
#include "offered/io/json_file.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

/// Copies the JSON value that `text` starts with, judged by its brackets and quotes alone, and returns its
/// length; nothing if it goes on.
std::optional<size_t> copy_value(std::string_view text, bool keeps_spelling, std::string& copy) {
  copy.clear();
  int64_t depth = 0;
  for (size_t at = 0; at < text.size();) {
    const char first = text[at];
    size_t end = at + 1;
    if (first == '"') {
      while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
      if (end >= text.size() || text[end] == '\n') depth = 0;  // the parser says what is wrong
      ++end;
    } else if (first == '-' || std::isalnum(static_cast<unsigned char>(first)) != 0) {
      end = text.find_first_of(",:]} \t\n\"", at);
    }
    const std::string_view token = text.substr(at, end - at);
    const bool is_decimal = (first == '-' || (first >= '0' && first <= '9')) && !parse_integer(token);
    const bool is_quoted = keeps_spelling && depth > 0 && (is_decimal || token == "Infinity");
    copy.append(is_quoted ? 1 : 0, '"')
        .append(token == "NaN" ? "null" : token)
        .append(is_quoted ? 1 : 0, '"');
    at += token.size();
    depth += first == '{' || first == '[' ? 1 : first == '}' || first == ']' ? -1 : 0;
    if (depth <= 0) return at;
  }
  return std::nullopt;
}

}  // namespace

void for_each_json_row(Source& source, bool keeps_spelling,
                       const std::function<bool(const JsonRow&)>& visit) {
  std::string& text = source.text;
  const int64_t first_line = source.lines[0].number;
  size_t at = trim(text).data() - text.data();
  bool is_in_array = text[at] == '[';
  at += is_in_array ? 1 : 0;
  int64_t line = first_line;
  std::string row;
  for (bool has_closed = false;;) {
    std::string_view rest = std::string_view(text).substr(at);
    const size_t gap = rest.starts_with(',') ? 1 : leading_space(rest);
    if (gap > 0 || (is_in_array && rest.starts_with(']'))) {
      line += rest[0] == '\n' ? 1 : 0;
      has_closed = has_closed || gap == 0;
      is_in_array = is_in_array && gap > 0;
      at += std::max<size_t>(gap, 1);
      continue;
    }
    const std::optional<size_t> length = copy_value(rest, keeps_spelling, row);
    if (!length) {
      text.erase(0, std::exchange(at, 0));
      const size_t old = text.size();
      while (old < max_data_bytes / 4 && text.size() <= 2 * old && source.reader.append_block(text)) {
      }
      if (text.size() > old) continue;
      if (text.empty()) break;
      rest = text;
    }
    const std::string_view spelled = rest.substr(0, length.value_or(rest.size()));
    const bool is_row = !has_closed && (row[0] == '{' || row[0] == '"');
    if (!is_row)
      fail_in(source.path, "line {}: expected {}, not {}. For plain text, pass {}.", line,
              has_closed ? "nothing after the array" : "a JSON object",
              quote(rest.substr(0, rest.find('\n'))), option("format", "lines"));
    nlohmann::json value = parse_json(row, source.path, RepeatedKeys::refuse, line);
    if (value.is_string()) value = {{"text", std::move(value)}};
    if (!visit({value, row, line})) return;
    line += std::ranges::count(spelled, '\n');
    at += spelled.size();
  }
  if (is_in_array) fail_in(source.path, "line {}: the JSON array that opens here never closes", first_line);
}

void for_each_json_object(
    const std::filesystem::path& name, const std::string& encoding, const Observer& observer,
    const std::function<void(const nlohmann::json&, const std::filesystem::path&, int64_t)>& visit) {
  for_each_source(name, {.encoding = encoding}, observer, Purpose::examples, [&](Source& source) {
    const std::string_view start = trim(source.text);
    if (!start.starts_with('{') && !start.starts_with('['))
      fail_in(source.path, "expected JSON Lines, with one object on each line");
    for_each_json_row(source, false, [&](const JsonRow& row) {
      visit(row.value, source.path, row.line);
      return true;
    });
  });
}

// The first row settles the columns. A key that first comes later may add the labels, but take no other's
// place.
void for_each_json_cells(Source& source, const std::function<void(const JsonCells&)>& visit) {
  static const nlohmann::json null;
  std::set<std::string> keys;
  std::optional<Columns> columns;
  for_each_json_row(source, true, [&](const JsonRow& given) {
    const nlohmann::json& row = given.value;
    const int64_t line = given.line;
    bool has_news = !columns;
    for (auto item = row.begin(); item != row.end(); ++item) {
      // Choosing again for each of thousands of keys would take their square.
      if (keys.insert(item.key()).second && (keys.size() <= 256 || role_of(item.key()) < Role::id))
        has_news = true;
    }
    if (keys.size() > max_columns)
      fail_in(source.path, "line {}: the rows have more than the limit of {} keys", line, max_columns);
    const auto cell = [&](std::optional<size_t> column) {
      const std::string_view key = column ? std::string_view(columns->names[*column]) : "";
      return JsonCell{key, column && row.contains(key) ? row[std::string(key)] : null};
    };
    if (has_news && (!columns || row.contains(cell(columns->text).key))) {
      Columns now({keys.begin(), keys.end()}, source, line, false);
      const auto keep = [&](std::optional<size_t> old, std::optional<size_t> own) {
        if (old && own && cell(old).key != now.names[*own])
          fail_in(source.path, "line {}: the new key {} would replace {}. Pass {} or {}.", line,
                  quote(now.names[*own]), quote(cell(old).key), option("text_column"),
                  option("label_column"));
      };
      if (columns) {
        keep(columns->text, now.text);
        keep(columns->label, now.label);
        now.unread = columns->unread;
      }
      columns = std::move(now);
    }
    const JsonCell text = cell(columns->text);
    if (!row.contains(text.key))
      fail_in(source.path, "line {}: {} is missing. Mend the row, or choose another key with {}.", line,
              quote(text.key), option("text_column"));
    columns->see(
        [&](size_t rival) {
          const nlohmann::json& value = cell(rival).value;
          return value.is_boolean() ? "" : spelling_of(value);
        },
        line);
    visit({text, cell(columns->label), cell(columns->pair), row, line, *columns});
    return true;
  });
  if (columns) columns->finish();
}

}  // namespace grille::io

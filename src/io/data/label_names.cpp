#include <nlohmann/json.hpp>
#include <set>

#include "grille/io/data_file.h"
#include "grille/io/file.h"
#include "io/data/json_rows.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

using Names = std::vector<std::string>;

std::string name_in(const nlohmann::json& value, const std::string& origin) {
  if (value.is_structured() || value.is_null())
    fail_in(origin, "{} is neither a label's name nor its index", quote(value.dump()));
  return spelling_of(value);
}

/// {"bad": 0, "good": 1} or {"0": "bad", "1": "good"}.
Names names_in_object(const nlohmann::json& object, const std::string& origin) {
  bool keys_are_indices = true;
  for (auto item = object.begin(); item != object.end(); ++item) {
    keys_are_indices = keys_are_indices && parse_integer(item.key()) && item->is_string();
  }
  Names names(object.size());
  std::set<int64_t> seen;
  for (auto item = object.begin(); item != object.end(); ++item) {
    const std::string value = name_in(*item, origin);
    const std::string& number = keys_are_indices ? item.key() : value;
    const std::string& name = keys_are_indices ? value : item.key();
    const int64_t index = parse_whole_number(number).value_or(-1);
    if (index < 0 || index >= std::ssize(names) || !seen.insert(index).second) {
      fail_in(origin, "{} has the index {}, but the indices must be 0 to {}, once each", quote(name),
              quote(number), names.size() - 1);
    }
    names[index] = name;
  }
  return names;
}

Names names_in_json(std::string_view text, const std::string& origin) {
  if (trim(text).empty()) fail_in(origin, "the file is empty");
  const nlohmann::json whole = parse_json(text, origin, RepeatedKeys::refuse);
  const nlohmann::json& value = whole.contains("id2label") ? whole["id2label"] : whole;  // a model's config
  if (value.is_object()) return names_in_object(value, origin);
  if (!value.is_array()) fail_in(origin, "expected a JSON array or object of label names");
  return map_to_vector(value, [&](const nlohmann::json& name) { return name_in(name, origin); });
}

bool is_path(const std::string& text) {
  return exists(quiet_status(text)) || lower_case(text).ends_with(".json") ||
         (text.find(',') == std::string::npos && text.find_first_of("/.") != std::string::npos);
}

}  // namespace

Names read_label_names(const std::string& list_or_path, const std::string& what) {
  const bool from_file = is_path(list_or_path);
  const std::string origin = from_file ? list_or_path : what + " " + quote(list_or_path);
  Names names;
  if (from_file) {
    const std::string text = read_text(list_or_path);
    if (trim(text).find_first_of("[{") == 0 || extension_of(list_or_path) == ".json" || trim(text).empty()) {
      names = names_in_json(text, origin);
    } else {
      for (const Line& line : lines_with_text(text)) names.emplace_back(line.text);
    }
  } else if (list_or_path.starts_with("[\"") || list_or_path.starts_with("{\"")) {
    names = names_in_json(list_or_path, origin);
  } else {
    for (const std::string_view name : split(list_or_path, ',')) names.emplace_back(name);
  }
  if (names.size() < 2) fail_in(origin, "at least two are needed, as in bad,good or 1,2");
  std::set<std::string> seen;
  for (std::string& name : names) {
    name = std::string(trim(name));
    if (name.empty()) fail_in(origin, "a label's name is empty");
    if (!seen.insert(name).second) fail_in(origin, "{} is named twice", quote(name));
  }
  return names;
}

}  // namespace grille::io

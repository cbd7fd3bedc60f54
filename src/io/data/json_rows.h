#pragma once

#include <nlohmann/json.hpp>

#include "io/data/columns.h"

namespace grille::io {

struct JsonRow {
  const nlohmann::json& value;
  std::string_view text;
  int64_t line = 0;
};

/// Visits each row of JSON Lines, or of one JSON array, for as long as `visit` returns true. Python's NaN is
/// null. With `keeps_spelling`, a number that is no integer comes as the string that spells it.
void for_each_json_row(Source& source, bool keeps_spelling, const std::function<bool(const JsonRow&)>& visit);

struct JsonCell {
  std::string_view key;
  const nlohmann::json& value;
};

struct JsonCells {
  JsonCell text;
  JsonCell label;
  JsonCell pair;
  const nlohmann::json& all;
  int64_t line = 0;
  const Columns& columns;
};

void for_each_json_cells(Source& source, const std::function<void(const JsonCells&)>& visit);

/// Empty for null.
inline std::string spelling_of(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

}  // namespace grille::io

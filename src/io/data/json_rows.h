#pragma once

#include <nlohmann/json.hpp>

#include "io/data/source.h"

namespace grille::io {

/// Calls `visit(object, line)` on each row of JSON Lines, or of one JSON array. Python's NaN is null. With
/// `keeps_spelling`, a number that is no integer comes as the string that spells it.
void for_each_json_row(Source& source, bool keeps_spelling,
                       const std::function<void(const nlohmann::json&, int64_t)>& visit);

struct JsonCell {
  std::string_view key;
  const nlohmann::json& value;
};

/// Calls `visit(text, label, line)` on each row.
void for_each_json_pair(Source& source,
                        const std::function<void(const JsonCell&, const JsonCell&, int64_t)>& visit);

/// Empty for null.
inline std::string spelling_of(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

}  // namespace grille::io

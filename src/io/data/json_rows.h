#pragma once

#include <nlohmann/json.hpp>

#include "io/data/source.h"

namespace grille::io {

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
};

void for_each_json_cells(Source& source, const std::function<void(const JsonCells&)>& visit);

/// Empty for null.
inline std::string spelling_of(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

}  // namespace grille::io

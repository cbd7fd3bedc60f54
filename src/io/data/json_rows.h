#pragma once

#include <nlohmann/json.hpp>

#include "io/data/source.h"

namespace grille::io {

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

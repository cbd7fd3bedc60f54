#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "grille/core/observer.h"

namespace grille::io {

/// Calls `visit(object, line)` on each row of JSON Lines, or of one JSON array.
void for_each_json_row(const std::filesystem::path& path, const std::string& encoding,
                       const Observer& observer,
                       const std::function<void(const nlohmann::json&, int64_t)>& visit);

}  // namespace grille::io

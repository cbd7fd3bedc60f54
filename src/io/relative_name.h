#pragma once

#include <algorithm>
#include <string_view>

#include "offered/io/strings.h"

namespace grille::io {

/// Whether `name`, joined to a folder, names something inside that folder.
inline bool stays_inside(std::string_view name) {
  const auto is_step_down = [](std::string_view part) {
    return !part.empty() && part != "." && part != "..";
  };
  const auto is_plain = [](unsigned char c) { return c >= ' ' && c != '\\'; };
  return name.size() <= 1024 && std::ranges::all_of(name, is_plain) &&
         std::ranges::all_of(split(name, '/'), is_step_down);
}

}  // namespace grille::io

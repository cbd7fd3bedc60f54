#pragma once

#include <span>
#include <string>

#include "grille/mask/picture.h"

namespace grille::report {

/// "batch row 1, head 3", naming only what differs among `all`.
inline std::string panel_name(const MaskPicture& picture, std::span<const MaskPicture> all) {
  std::string name;
  if (all.back().batch_row > 0) name = "batch row " + std::to_string(picture.batch_row);
  if (all.back().head > 0) name += (name.empty() ? "head " : ", head ") + std::to_string(picture.head);
  return name;
}

}  // namespace grille::report

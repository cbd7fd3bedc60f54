#pragma once

#include <span>
#include <string>

#include "grille/mask/picture.h"

/// Pictures of masks: queries run down and keys across. Several pictures become labelled panels.
namespace grille::report {

/// Two characters for each cell, with the positions in the margins.
std::string mask_as_text(std::span<const MaskPicture> pictures);
std::string mask_as_svg(std::span<const MaskPicture> pictures, const std::string& title);
/// The bytes of a PNG file.
std::string mask_as_png(std::span<const MaskPicture> pictures);

}  // namespace grille::report

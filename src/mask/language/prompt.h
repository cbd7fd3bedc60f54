#pragma once

#include <string_view>

#include "grille/mask/mask.h"

namespace grille::masks {

/// What `prompt` is parsed as until its length is known. No text has so many tokens.
constexpr int64_t prompt_stand_in = 987654319;

/// The mask that says `prompt` wherever this one has the stand-in.
Mask following_prompt(const Mask& with_stand_in);

Mask parse_for_prompt(std::string_view text, int64_t tokens);

}  // namespace grille::masks

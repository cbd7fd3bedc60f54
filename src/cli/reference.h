#pragma once

#include <span>

#include "cli/command.h"

namespace grille::cli {

/// Pages of the manual, in Markdown, from the declarations that the program itself reads.
std::string flags_page(std::span<const Command> commands);
std::string recipe_page();

}  // namespace grille::cli
